from functools import cache, partial

import pytest
from typer.testing import CliRunner

from radxai.cli import app


@pytest.fixture(scope="session")
def radxai():
    """Run a command in this process, on the CPU."""
    return lambda *arguments: CliRunner().invoke(app, [*map(str, arguments), "--device", "cpu"], catch_exceptions=False)


@pytest.fixture(scope="session")
def reproduce(radxai):
    return partial(radxai, "reproduce")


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
