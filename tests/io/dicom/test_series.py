import os
import shutil

import numpy as np
import pytest
from dicom_samples import AFFINE, SCAN, VOLUME, identity, instance, save, slices, write_series
from pydicom import uid

from speckseg import InputError, read_image
from speckseg.data.layouts.discovery import find_inputs


def test_a_hospital_export(tmp_path):
    """Two series mixed in one folder, one spread over two, a scout, a report and stray files."""
    first, second = slices(VOLUME), slices(VOLUME + 1, SeriesNumber=4)
    write_series(tmp_path / "p1/study", first, "A")
    write_series(tmp_path / "p1/study", second, "B.")
    scout = slices(
        VOLUME[:, :, :1],
        AFFINE[:, [0, 2, 1, 3]],
        SeriesInstanceUID=first[0].SeriesInstanceUID,
        ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"],
    )
    save(scout[0], tmp_path / "p1/study/scout.dcm")
    save(instance(uid.BasicTextSRStorage, Modality="SR"), tmp_path / "p1/study/report.dcm")
    third = slices(VOLUME + 2)
    write_series(tmp_path / "p2/x/y/00", third[:3])
    write_series(tmp_path / "p2/x/y/01", third[3:])
    for name in ("Thumbs.db", "p1/study/._A0", "p1/study/readme.txt"):
        (tmp_path / name).write_text("stray")
    cases = {case.name: case.first_image for case in find_inputs([tmp_path], ["image"], 3)}
    assert sorted(cases) == ["p2", "study_CT-3", "study_CT-4"]
    assert [int((read_image(cases[name]).array - VOLUME).max()) for name in sorted(cases)] == [2, 0, 1]
    with pytest.raises(InputError, match=r"Name one of .*#CT-3, .*#CT-4"):
        read_image(tmp_path / "p1/study")
    some_slices = [tmp_path / "p1/study/B.0", tmp_path / "p1/study/B.1", tmp_path / "p1/study/#CT-3"]
    assert [case.name for case in find_inputs(some_slices, ["image"], 3)] == ["study_CT-4", "study_CT-3"]


def test_copies_of_a_series_in_two_folders_are_two_cases(tmp_path):
    shutil.copytree(write_series(tmp_path / "a", slices(VOLUME)), tmp_path / "b")
    assert [case.name for case in find_inputs([tmp_path], ["image"], 3)] == ["a", "b"]


@pytest.mark.parametrize("share", [0, 0.1, 0.3, 0.5, 0.7, 0.8, 0.95])
def test_a_truncated_end_slice_never_gives_a_shorter_scan(tmp_path, share):
    datasets = slices(VOLUME)
    last = save(datasets[-1], write_series(tmp_path, datasets[:-1]) / "last.dcm")
    last.write_bytes(last.read_bytes()[: int(share * last.stat().st_size)])
    with pytest.raises(InputError, match=r"last\.dcm"):
        read_image(tmp_path)


def test_a_folder_that_changes_is_read_again(tmp_path):
    datasets = slices(VOLUME)
    os.utime(write_series(tmp_path, datasets[:4]), (0, 0))
    assert read_image(tmp_path).array.shape[2] == 4
    assert read_image(write_series(tmp_path, datasets[4:], "later")).array.shape[2] == 6


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("EchoNumbers", (1, 2, 10)),
        ("EchoTime", (4.9, 12, 100)),
        ("ImageType", [["ORIGINAL", "PRIMARY", kind] for kind in "IMP"]),
    ],
)
@pytest.mark.parametrize("prefixes", ["ABC", "CAB"])
def test_echoes_are_numbered_by_their_headers_and_not_by_file_name(tmp_path, field, values, prefixes):
    shared = identity() | {"Modality": "MR"}
    for number, (value, prefix) in enumerate(zip(values, prefixes, strict=True)):
        write_series(tmp_path, slices(SCAN + number, **shared, **{field: value}), prefix)
    assert [case.first_image for case in find_inputs([tmp_path], ["image"], 3)] == [tmp_path]
    paths = [tmp_path / name for name in ("#MR-3", "#MR-3-2", "#MR-3-3")]
    assert [(read_image(path).array - SCAN).max() for path in paths] == [0, 1, 2]


def test_an_echo_time_that_varies_by_slice_leaves_one_series(tmp_path):
    datasets = slices(SCAN)
    for number, dataset in enumerate(datasets):
        dataset.EchoTime = 90 + number % 2
    assert np.array_equal(read_image(write_series(tmp_path, datasets)).array, SCAN)
