"""Calibrated 2D images through inspect, train, predict and evaluate."""

import csv

import numpy as np
import PIL.Image
import pytest
import SimpleITK
from dicom_samples import AFFINE, save, slices
from samples import TINY

import speckseg

LESION = np.pad(np.ones((6, 8), np.uint8), [(10, 32), (20, 36)])


def write_cases(root, mask_ending, plain_count=0):
    """Pixels measure 0.5 by 0.25 mm. The first `plain_count` images are PNG, and the others DICOM."""
    for folder in ("images", "masks", "found"):
        (root / folder).mkdir()
    for number in range(5):
        random = np.random.default_rng(number)
        pixels = random.integers(0, 100, (6, 8), np.uint8).repeat(8, 0).repeat(8, 1) + 120 * LESION
        if number < plain_count:
            PIL.Image.fromarray(pixels).save(root / f"images/{number}.png")
        else:
            dataset = slices(pixels.T[..., None], AFFINE @ np.diag([0.5, 0.25, 1, 1]), PatientID=str(number))[0]
            source = SimpleITK.ReadImage(save(dataset, root / f"images/{number}.dcm"))
        PIL.Image.fromarray(LESION).save(root / f"found/{number}.png")
        if mask_ending == ".png":
            PIL.Image.fromarray(LESION).save(root / f"masks/{number}.png")
        else:
            mask = SimpleITK.GetImageFromArray(LESION[None])
            mask.CopyInformation(source)
            SimpleITK.WriteImage(mask, root / f"masks/{number}{mask_ending}")
    rows = [f"{path},masks/{path.stem}{mask_ending}" for path in sorted(root.glob("images/*"))]
    (root / "cases.csv").write_text("\n".join(["image,mask", *rows]))
    return root / "cases.csv"


@pytest.mark.parametrize(
    ("mask_ending", "plain_count", "unit", "size"), [(".png", 0, "mm", 6), (".nrrd", 0, "mm", 6), (".png", 2, "px", 48)]
)
def test_sizes_are_in_mm_if_every_image_is_calibrated(tmp_path, mask_ending, plain_count, unit, size):
    cases = write_cases(tmp_path, mask_ending, plain_count)
    found = speckseg.inspect(cases)
    assert (found["unit"], found["problems"]) == (unit, [])
    assert speckseg.evaluate(tmp_path / "found", cases, tmp_path / "scores")["unit"] == unit
    with (tmp_path / "scores/lesions.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 5
    for row in rows:
        assert (row["dice"], row["centre_x"], row["centre_y"]) == ("1.0", "23.5", "12.5")
        assert np.pi * float(row["diameter"]) ** 2 / 4 == pytest.approx(size)


def test_calibrated_and_plain_images_train_together(tmp_path):
    speckseg.train(write_cases(tmp_path, ".png", plain_count=2), tmp_path / "model", steps=2, **TINY)
    assert speckseg.load(tmp_path / "model").card.training_range.unit == "px"
