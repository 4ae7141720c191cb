from functools import cache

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


@pytest.fixture(scope="session")
def tiny_run(reproduce, tmp_path_factory):
    """The folder of a finished run, made once for all test files. Copy it before changing it."""

    @cache
    def finished(study, config):
        out = tmp_path_factory.mktemp("run")
        result = reproduce(study, "--config", config, "--out", out)
        assert result.exit_code == 0, result.output
        return out

    return finished
