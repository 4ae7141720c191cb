import pytest

from radcore.files import atomic_path, write_text


def write_and_fail(path):
    with atomic_path(path) as scratch:
        scratch.write_text("half")
        raise OSError("disk full")


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "result.txt"
    write_text(path, "whole")
    with pytest.raises(OSError, match="disk full"):
        write_and_fail(path)
    assert path.read_text() == "whole"
    assert list(tmp_path.iterdir()) == [path]
