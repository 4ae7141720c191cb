from pathlib import Path

import pytest

from reportconcepts import Labeller


@pytest.fixture(scope="session")
def chexpert() -> Labeller:
    return Labeller("chexpert")


@pytest.fixture(scope="session")
def shared_data() -> Path:
    folder = Path(__file__).resolve().parents[4] / "shared/data"
    if not folder.is_dir():
        pytest.skip("needs the public data sets in ../shared/data")
    return folder
