import csv
import shutil

import numpy as np
import pytest
from samples import AFFINE, STORED, ball, picture, save, write_frames

import speckseg
from speckseg import Image, InputError
from speckseg.io.files import write_image


def rows(path, *columns):
    with path.open() as file:
        return [tuple(row[column] for column in columns) for row in csv.DictReader(file)]


@pytest.fixture
def scans(tmp_path):
    """One scan with a bar and a speck of class 1 and a cube of class 2, and a healthy one."""
    mask = np.zeros((20, 20, 10), np.uint8)
    mask[2:14, 3, 6] = mask[17, 17, 1] = 1
    mask[5:7, 10:12, 2:4] = 2
    for name, drawn in (("ill", mask), ("well", 0 * mask)):
        values = np.random.default_rng(0).integers(0, 50, mask.shape, np.int16)
        write_image(Image(np.where(drawn, 100 * drawn, values), AFFINE), tmp_path / f"data/images/{name}.nii.gz")
        write_image(Image(drawn, AFFINE), tmp_path / f"data/masks/{name}.nii.gz")
    return tmp_path / "data"


def test_each_case_and_class_gets_a_row_and_each_lesion_above_the_size(cli, scans, tmp_path):
    shutil.copy(scans / "images/ill.nii.gz", scans / "images/new.nii.gz")
    done = cli("measure", scans, "-o", tmp_path / "out", "--min-size", 12, "--label", "bar=1", "--label", "cube=2")
    assert (done.status, "such as new, have no mask" in done.err) == (0, True)
    columns = ("case", "label", "lesions", "total_size", "largest_diameter", "unit", "lesions_10_to_20")
    assert rows(tmp_path / "out/cases.csv", *columns, "below_min_size") == [
        ("ill", "bar", "1", "18.0", "12.0", "mm", "1", "1"),
        ("ill", "cube", "1", "12.0", "3.061553", "mm", "0", "0"),
        ("well", "bar", "0", "0.0", "0.0", "mm", "0", "0"),
        ("well", "cube", "0", "0.0", "0.0", "mm", "0", "0"),
    ]
    columns = ("lesion", "label", "axial_diameter", "perpendicular_diameter", "slice", "mean_intensity")
    assert rows(tmp_path / "out/lesions.csv", *columns)[0] == ("1", "bar", "12.0", "1.0", "6", "100.0")
    assert sorted(path.name for path in (tmp_path / "out/cases").iterdir()) == ["ill.html", "well.html"]


@pytest.mark.parametrize("source", ["masks", "masks/ill.nii.gz"])
def test_masks_alone_have_sizes_but_no_intensities(scans, tmp_path, source):
    done = speckseg.measure(scans / source, tmp_path / "out")
    assert [(load.lesions, load.total_size) for load in done.cases[:2]] == [(2, 19.5), (1, 12)]
    assert rows(tmp_path / "out/lesions.csv", "slice", "peak_intensity")[0] == ("6", "")
    assert "without its image" in done.pages["ill"].read_text()


def test_a_faulty_mask_is_named_and_stops_no_other(cli, scans, tmp_path):
    write_image(Image(np.zeros((3, 3, 3), np.uint8), AFFINE), scans / "masks/well.nii.gz")
    done = cli("measure", scans, "-o", tmp_path / "out", "--no-pages")
    assert (done.status, "well.nii.gz: its grid" in done.err) == (1, True)
    assert set(rows(tmp_path / "out/cases.csv", "case")) == {("ill",)}
    assert not speckseg.measure(scans, tmp_path / "out", align="grid", pages=False).failures


def test_predictions_are_measured_as_they_are_now_and_only_on_their_own_image(tmp_path):
    shutil.copytree(STORED / "format-1", tmp_path, dirs_exist_ok=True)
    (tmp_path / "list.csv").write_text("image,mask\ndata/images/disc.png,predictions/disc.png\n")

    def size_and_peak(source):
        speckseg.measure(tmp_path / source, tmp_path / "out", pages=False, overwrite=True)
        ((size, peak),) = rows(tmp_path / "out/lesions.csv", "size", "peak_intensity")
        return float(size), bool(peak)

    assert size_and_peak("predictions") == size_and_peak("list.csv") == (205, True)
    save(tmp_path / "predictions/disc.png", ball((64, 80), (9, 9), 1))
    assert size_and_peak("predictions/disc.png") == (5, True)
    shutil.rmtree(tmp_path / "data")
    assert size_and_peak("predictions") == (5, False)


def test_a_size_is_refused_where_units_differ(scans, tmp_path):
    save(scans / "masks/photo.png", picture(0)[1])
    with pytest.raises(InputError, match=r"mm3 \(ill\) and px \(photo\)"):
        speckseg.measure(scans / "masks", tmp_path / "out", min_size=3, label="1", pages=False)
    with pytest.raises(InputError, match="from 0 up"):
        speckseg.measure(scans, tmp_path / "out", min_size=float("nan"))


def test_a_second_run_replaces_only_its_own_unchanged_files(tmp_path):
    data, out = write_frames(tmp_path / "data", 1), tmp_path / "out"
    (data / "cases.csv").write_text("image,mask\nimages/secret00.png,masks/secret00.png\n")
    with pytest.raises(InputError, match="input is never overwritten"):
        speckseg.measure(data / "cases.csv", data, overwrite=True)
    (page,) = speckseg.measure(data, out).pages.values()
    speckseg.measure(data, out, pages=False)
    assert not page.exists()
    (out / "cases.csv").write_text("mine")
    with pytest.raises(InputError, match="has been changed"):
        speckseg.measure(data, out)
