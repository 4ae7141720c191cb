import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient

from readerstudy.example import write_example
from readerstudy.server import links, make_app
from readerstudy.sitting import open_sitting
from readerstudy.templates import Template


@pytest.fixture(scope="session")
def pristine(tmp_path_factory):
    """Two readers, each with 3 cases for learning, 1 for each of 3 methods, and 1 control."""
    folder = tmp_path_factory.mktemp("pristine")
    write_example(folder, Template.PROSTATE, count=10, side=32, readers=2, learning=2, per_method=1, control=1)
    return folder


@pytest.fixture
def folder(pristine, tmp_path):
    return shutil.copytree(pristine, tmp_path / "study")


@pytest.fixture
def rewrite():
    def replace(path, old, new):
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new, 1))

    return replace


@pytest.fixture
def serving():
    """The app in this process, with a client for it."""

    @contextmanager
    def serve(folder):
        with open_sitting(folder) as sitting, TestClient(make_app(sitting)) as client:
            readers, organiser = links(sitting, "")
            yield SimpleNamespace(sitting=sitting, client=client, readers=readers, organiser=organiser)

    return serve


@pytest.fixture
def start_server():
    """The real command in a process of its own, on loopback."""
    processes = []

    def start(folder, port=0):
        command = [sys.executable, "-m", "readerstudy", "serve", str(folder), "--port", str(port)]
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        printed = "".join(iter(lambda: re.sub(r"^Ctrl.*\n", "", processes[-1].stdout.readline()), ""))
        *readers, organiser = re.findall(r"http://127\.0\.0\.1:\S+", printed)
        port = int(re.search(r":(\d+)/", organiser)[1])
        return SimpleNamespace(process=processes[-1], readers=readers, organiser=organiser, port=port)

    yield start
    for process in processes:
        process.kill()
        process.communicate()
