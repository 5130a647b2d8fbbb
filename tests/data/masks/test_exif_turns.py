import numpy as np
import PIL.Image
import pytest
from mask_samples import DISCS, FLAT_SHAPE, mean_score, save_plain

import speckseg
from speckseg import InputError


def write_turned_set(folder, orientations, on_stored_pixels):
    """Pictures with an EXIF orientation, and exact predictions on the pictures as displayed."""
    for number, orientation in enumerate(orientations):
        mask = DISCS[number]
        image = np.random.default_rng(number).normal(90, 15, FLAT_SHAPE) + 90 * mask
        tags = PIL.Image.Exif()
        tags[0x0112] = orientation
        for part, array in {"images": image.astype(np.uint8), "tagged": mask}.items():
            (folder / part).mkdir(parents=True, exist_ok=True)
            PIL.Image.fromarray(array).save(folder / part / f"case{number}.png", exif=tags)
        displayed = speckseg.read_image(folder / f"tagged/case{number}.png").array > 0
        save_plain(folder / f"set/masks/case{number}.png", mask if on_stored_pixels else displayed)
        save_plain(folder / f"exact/case{number}.png", displayed)
    (folder / "images").rename(folder / "set/images")
    return folder / "set"


def test_masks_drawn_on_turned_pictures_as_displayed_need_no_remark(tmp_path):
    data = write_turned_set(tmp_path, (2, 3, 4, 6, 7, 8), on_stored_pixels=False)
    for predictions in ("exact", "tagged"):
        summary = speckseg.evaluate(tmp_path / predictions, data)
        assert (mean_score(summary), summary["notes"]) == (1, [])


def test_masks_with_the_stored_shape_are_turned(tmp_path):
    data = write_turned_set(tmp_path, (1, 5, 6, 7, 8), on_stored_pixels=True)
    assert mean_score(speckseg.evaluate(tmp_path / "exact", data)) == 1
    found = speckseg.inspect(data)
    assert (found["problems"], "turned by its EXIF orientation" in found["notes"][0]) == ([], True)


@pytest.mark.parametrize("orientation", [2, 3, 4])
def test_a_mask_on_stored_pixels_of_the_same_shape_is_refused(tmp_path, orientation):
    data = write_turned_set(tmp_path, (orientation, 1, 1, 1), on_stored_pixels=True)
    (problem,) = speckseg.inspect(data)["problems"]
    assert "case0.png is turned by its EXIF orientation" in problem
    with pytest.raises(InputError, match="EXIF"):
        speckseg.evaluate(tmp_path / "exact", data)
