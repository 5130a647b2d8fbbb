"""Checks on public data, in the folder that SPECKSEG_DATA names."""

import numpy as np
import pytest

import speckseg


@pytest.mark.parametrize(
    ("name", "label", "cases", "view", "classes"),
    [
        ("hippocampus", None, 260, "patches", 2),
        ("brats", 1, 24, "slabs", 1),
        ("idrid", None, 54, "tiles", 1),
        ("polyp/train", None, 1450, "frames", 1),
    ],
)
def test_each_set_is_read_as_it_lies(real_data, name, label, cases, view, classes):
    found = speckseg.inspect(real_data / name, label=label, device="cpu")
    assert (found["cases"], found["problems"], found["plan"]["view"]) == (cases, [], view)
    assert (len(found["labels"]["classes"]), found["lesions"]["healthy_cases"]) == (classes, 0)
    if view == "frames":  # The numbered frames come from videos.
        frames = sorted((int(pair["case"]), pair["group"]) for pair in found["pairs"] if pair["case"].isdigit())
        assert np.mean([frames[i][1] == frames[i + 1][1] for i in range(len(frames) - 1)]) > 0.8


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("CVC-300", (0.871, 0.797, 0.843, 0.925, 0.972, 0.010)),
        ("CVC-ClinicDB", (0.899, 0.849, 0.896, 0.936, 0.979, 0.009)),
    ],
)
def test_pranets_maps_reproduce_caranets_table_2(real_data, name, published):
    scores = speckseg.evaluate(
        real_data / "polyp/pranet-maps" / name, real_data / "polyp/test" / name, protocol="pranet"
    )
    assert [entry["mean"] for entry in scores["metrics"].values()] == pytest.approx(published, abs=0.001)


def test_format_samples(real_data):
    def read(name):
        return speckseg.read_image(next((real_data / "formats").glob(name)))

    assert np.array_equal(read("raster/*.tif").array, read("raster/*.png").array)
    assert read("nifti/anatomical.nii").array.sum() == 284166082
    assert read("nifti/functional.nii").array.max() == pytest.approx(5571.6, abs=0.1)
    assert read("nifti/example_nifti2.nii.gz").array.shape == (32, 20, 12, 2)
    assert read("nifti/CT_pitch.nii.gz").array.shape == (175, 248, 58)
    assert read("nrrd/Segmentation.seg.nrrd").grid.matches(read("nrrd/CTChest4.nrrd").grid)
    assert np.count_nonzero(read("nrrd/Segmentation.seg.nrrd").array) == 238413
    assert np.count_nonzero(read("mhd/*.mhd").array) == 4665612
