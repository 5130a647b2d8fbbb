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
        ("polyp/test/CVC-ColonDB", None, 380, "frames", 1),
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


def test_dicom_samples(real_data):
    folder = real_data / "formats/dicom"
    encodings = [speckseg.read_image(path).array for path in folder.glob("emri_small*.dcm")]
    assert [(array.shape, array.sum()) for array in encodings] == [((64, 64, 10), 4493276)] * 4
    ct = speckseg.read_image(folder / "693_J2KR.dcm").array
    assert (ct.min(), ct.max()) == (-3024, 1468)
    series, labels = (speckseg.read_image(folder / name) for name in ("ct-series", "ct-series-labels.nii.gz"))
    assert series.array.shape == (512, 512, 20)
    assert series.grid.matches(labels.grid)
    assert np.mean(series.upright()[labels.upright() > 0] < -500) < np.mean(
        series.upright()[:, :, ::-1][labels.upright() > 0] < -500
    )
    liver, reference = (speckseg.read_image(folder / "seg" / name) for name in ("liver.dcm", "liver_seg.nrrd"))
    assert liver.grid.matches(speckseg.read_image(folder / "seg/ct-3slice").grid)
    assert np.array_equal(liver.upright() > 0, reference.upright() > 0)
    assert np.count_nonzero(liver.array) == 107098


def test_segments_of_real_files_by_name(real_data, tmp_path):
    liver, slicer = real_data / "formats/dicom/seg", real_data / "formats/nrrd"
    assert (
        speckseg.evaluate(liver / "liver_seg.nrrd", liver / "liver.dcm", label="liver")["metrics"]["dice"]["mean"] == 1
    )
    plain, overlapping = slicer / "Segmentation.seg.nrrd", slicer / "SegmentationOverlapping.seg.nrrd"
    assert speckseg.read_image(overlapping).channels == 2
    assert speckseg.evaluate(plain, overlapping, label="ribs")["metrics"]["dice"]["mean"] == 1
    (tmp_path / "t.csv").write_text(f"image,mask\n{slicer / 'CTChest4.nrrd'},{plain}")
    classes = speckseg.inspect(tmp_path / "t.csv")["labels"]["classes"]
    assert ([entry["values"] for entry in classes], classes[0]["name"]) == ([[n] for n in range(1, 8)], "ribs")
    pair = [
        speckseg.read_image(real_data / "formats/nifti" / name)
        for name in ("example_ct_sm.nii.gz", "example_seg.nii.gz")
    ]
    assert pair[0].grid.matches(pair[1].grid)
    assert {8, 9} <= set(np.unique(pair[1].array))
