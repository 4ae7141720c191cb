"""Reproduce the ClinicXAI paper. Run `uv run apps/reproduce_clinicxai.py --help` for the options."""

from radxai.cli import launch

if __name__ == "__main__":
    launch("clinicxai")
