"""Windows refuses to move or delete a file that a viewer holds open."""

from pathlib import Path

import pytest

from speckseg.core.errors import FileInUseError
from speckseg.core.storage import write_text


@pytest.fixture
def held(monkeypatch):
    """The set of open files."""
    paths = set()

    def guarded(change):
        def checked(*arguments, **options):
            if paths.intersection(arguments):
                raise PermissionError(13, "Access is denied")
            return change(*arguments, **options)

        return checked

    for name in ("replace", "rename", "unlink"):
        monkeypatch.setattr(Path, name, guarded(getattr(Path, name)))
    return paths


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_one_file_stays_as_it_was(held, tmp_path):
    write_text(tmp_path / "a.csv", "old")
    held.add(tmp_path / "a.csv")
    with pytest.raises(FileInUseError, match=r"a\.csv: it cannot be replaced.*Close it"):
        write_text(tmp_path / "a.csv", "new")
    assert contents(tmp_path) == {tmp_path / "a.csv": b"old"}


def test_an_evaluation_stays_whole(held, cli, pictures, tmp_path):
    command = "evaluate", pictures / "masks", pictures, "-o", tmp_path
    assert cli(*command).status == 0
    before = contents(tmp_path)
    held.add(tmp_path / "lesions.csv")
    outcome = cli(*command, "--protocol", "pranet", "--overwrite")
    assert (outcome.status, "lesions.csv: it cannot be replaced" in outcome.err) == (2, True)
    assert contents(tmp_path) == before


def test_a_prediction_goes_on_past_an_open_mask(held, cli, frame_model, pictures, tmp_path):
    command = "predict", frame_model, *sorted(pictures.glob("images/*"))[:2], "-o", tmp_path
    assert cli(*command).status == 0
    first, second = sorted(tmp_path.glob("*.png"))
    before = first.read_bytes()
    second.unlink()
    held.add(first)
    outcome = cli(*command)
    assert (outcome.status, "Close it" in outcome.err) == (1, True)
    assert first.read_bytes() == before
    assert second.exists()
    held.clear()
    assert cli(*command).status == 0
