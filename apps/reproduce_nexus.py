"""Reproduce CXR-NeXus. Run `uv run apps/reproduce_nexus.py --help` for the options."""

from radxai.cli import launch

if __name__ == "__main__":
    launch("nexus")
