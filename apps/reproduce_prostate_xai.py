"""Reproduce the prostate explanation study. Run `uv run apps/reproduce_prostate_xai.py --help` for the options."""

from radxai.cli import launch

if __name__ == "__main__":
    launch("prostate-xai")
