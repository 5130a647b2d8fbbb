from dataclasses import replace

import numpy as np
import pytest
from anatomy_samples import centred, move, retina, scan
from samples import dice

import speckseg
from speckseg.core.errors import InputError
from speckseg.core.image import Image
from speckseg.data.cases import Case
from speckseg.data.channels import read_case_image
from speckseg.data.labels.case_classes import read_case_classes
from speckseg.data.labels.meaning import LabelClass, Labels
from speckseg.io.files import write_image
from speckseg.preprocessing.registration import registering

LABELS = Labels(classes=(LabelClass(name="lesion", values=(1, 255)),))
BALLS = [((6, -8, 2), 7)]
OTHER_GRID = centred((36, 40, 16), (1.6, 1.6, 3))


def written(folder, align, mask, suffix=".nii.gz", **channels):
    for name, image in (channels | {"mask": mask}).items():
        write_image(image, folder / f"{name}{suffix}")
    return Case("a", {name: folder / f"{name}{suffix}" for name in channels}, folder / f"mask{suffix}", align=align)


def read(case):
    image = read_case_image(case)
    return image, image.like(read_case_classes(case, LABELS, image.grid)).array > 0


def likeness(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def test_other_grids_are_refused_with_the_way_out_and_then_resampled(tmp_path):
    (first, truth), (second, mask) = scan(balls=BALLS), scan(grid=OTHER_GRID, balls=BALLS)
    case = written(tmp_path, None, mask, flair=first, t1=second)
    with pytest.raises(InputError, match=r"t1.nii.gz: its grid .* --align grid .* --align rigid"):
        read_case_image(case)
    with pytest.raises(InputError, match=r"mask.nii.gz: its grid .* --align grid"):
        read_case_classes(case, LABELS, first.grid)
    for images in (case.images, {"flair": case.first_image}):
        image, classes = read(replace(case, align="grid", images=images))
        assert image.grid.matches(first.grid)
        assert dice(classes, truth.array > 0) > 0.85
    assert likeness(*read_case_image(replace(case, align="grid")).upright()) > 0.95


def test_a_channel_is_registered_once_and_takes_its_mask_along(tmp_path, monkeypatch):
    first, truth = scan(balls=BALLS)
    second, mask = scan(grid=OTHER_GRID, balls=BALLS, pose=move((5, 0, -9), (70, 4, -3)), inverted=True)
    case = written(tmp_path, "rigid", mask, flair=first, t1=second)
    image = read_case_image(case)
    assert likeness(image.array[..., 1], scan(balls=BALLS, inverted=True)[0].array) > 0.9
    monkeypatch.delattr(registering, "register")
    again, classes = read(case)
    assert np.array_equal(again.array, image.array)
    assert dice(classes, truth.array > 0) > 0.85
    with pytest.raises(InputError, match=r"t1.nii.gz: by their headers, it hardly overlaps .*flair.nii.gz"):
        read_case_image(replace(case, align="grid"))


def test_a_failed_registration_is_refused_by_name(tmp_path):
    first, mask = scan()
    case = written(tmp_path, "rigid", mask, flair=first, t1=Image(np.ones((6, 6, 6), np.int16), np.eye(4)))
    with pytest.raises(InputError, match=r"t1.nii.gz: it could not be registered to .*flair.nii.gz"):
        read_case_image(case)


def test_a_mask_whose_lesions_all_miss_the_image_does_not_pass_for_healthy(tmp_path):
    slab, _ = scan(grid=centred((28, 32, 6)))
    case = written(tmp_path, "grid", scan(balls=[((0, 0, 16), 3)])[1], image=slab)
    with pytest.raises(InputError, match="all that it marks lies outside"):
        read(case)


def test_a_picture_takes_a_resized_mask_but_none_of_other_proportions(tmp_path):
    picture, truth = retina(spots=[((10, -20), 12)])
    _, classes = read(written(tmp_path, "grid", Image(truth.array[::2, ::2]), ".png", image=picture))
    assert dice(classes, truth.array > 0) > 0.9
    with pytest.raises(InputError, match="do not say where they lie"):
        read(written(tmp_path, "grid", Image(truth.array[:120]), ".png", image=picture))


def test_evaluate_brings_the_truth_onto_the_predictions_grid(tmp_path):
    image, predicted = scan(balls=BALLS)
    write_image(image, tmp_path / "data/images/a.nii.gz")
    write_image(scan(grid=OTHER_GRID, balls=BALLS)[1], tmp_path / "data/masks/a.nii.gz")
    write_image(predicted, tmp_path / "predictions/a.nii.gz")
    folders = tmp_path / "predictions", tmp_path / "data"
    with pytest.raises(InputError, match="--align grid"):
        speckseg.evaluate(*folders)
    assert speckseg.evaluate(*folders, align="grid")["metrics"]["dice"]["mean"] > 0.85
