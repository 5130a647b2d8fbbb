import shutil

import numpy as np
import pytest
from samples import AFFINE, picture, reoriented, save, volume, write_frames

import speckseg
from speckseg import Image, InputError
from speckseg.io.files import write_image


def test_all_problems_are_reported_at_once(volumes, tmp_path, cli):
    data = shutil.copytree(volumes, tmp_path / "data")
    (data / "masks/secret01.nii.gz").unlink()
    (data / "images/secret02.nii.gz").write_bytes((data / "images/secret02.nii.gz").read_bytes()[:900])
    write_image(Image(volume(3)[1], AFFINE @ np.diag([2, 1, 1, 1])), data / "masks/secret03.nii.gz")
    write_image(reoriented(Image(volume(4)[1], AFFINE), (2, 0, 1), (1, -1, 1)), data / "masks/secret04.nii.gz")
    outcome = cli("train", data, "-o", tmp_path / "model")
    assert outcome.status == 2
    for part in (
        "3 problems",
        "secret01.nii.gz: it has no mask",
        "secret02.nii.gz: cannot be read",
        "secret03.nii.gz: its grid",
    ):
        assert part in outcome.err
    assert not (tmp_path / "model").exists()
    outcome = cli("inspect", data, "--json")
    assert (outcome.status, len(outcome.json["problems"])) == (2, 3)


def test_test_cases_are_never_read(tmp_path):
    write_frames(tmp_path / "train", 5)
    save(tmp_path / "test/masks/a.png", picture(0)[1])
    (tmp_path / "test/a.png").write_bytes(b"unreadable")
    found = speckseg.inspect(tmp_path)
    assert (found["problems"], found["split"]["test"]) == ([], 1)


def test_an_image_is_not_taken_for_a_mask(tmp_path):
    for number in range(3):
        save(tmp_path / f"{number}.png", picture(number)[0][..., 0])
        save(tmp_path / f"{number}_flipped.png", picture(number)[0][::-1, :, 0])
    with pytest.raises(InputError, match="looks like an image, not a mask"):
        speckseg.inspect(tmp_path)
