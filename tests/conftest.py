import pytest
from typer.testing import CliRunner

from radxai.cli import app


@pytest.fixture(scope="session")
def reproduce():
    """Run a study's command in this process, on the CPU."""

    def run(study, *arguments):
        command = ["reproduce", study, "--device", "cpu", *map(str, arguments)]
        return CliRunner().invoke(app, command, catch_exceptions=False)

    return run
