"""Reproduce the prototype-tree study. Run `uv run apps/reproduce_prototree.py --help` for the options."""

from radxai.cli import launch

if __name__ == "__main__":
    launch("prototree")
