"""Reproduce the RXD lung nodule study. Run `uv run apps/reproduce_rxd.py --help` for the options."""

from radxai.cli import launch

if __name__ == "__main__":
    launch("rxd")
