import runpy
from pathlib import Path

import pytest

RELEASE = runpy.run_path(Path(__file__).parents[1] / "scripts" / "build_release.py")


@pytest.mark.parametrize("name", RELEASE["distributions"]())
def test_each_distribution_can_be_tagged_at_its_version(name):
    folder, version = RELEASE["distributions"]()[name]
    assert RELEASE["tagged_distribution"](f"{name}-v{version}") == name
    assert (folder / "LICENSE").is_file()


@pytest.mark.parametrize(("tag", "cause"), [("cbm-v0.1.0", "NAME is one of"), ("raddata-v99.0", "has version")])
def test_a_wrong_tag_builds_nothing(tag, cause):
    with pytest.raises(SystemExit, match=cause):
        RELEASE["tagged_distribution"](tag)
