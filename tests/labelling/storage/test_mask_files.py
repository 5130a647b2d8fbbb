"""What is approved is what a plain `train` reads, in any layout."""

import json
import shutil

import numpy as np
import pytest
from dicom_samples import box, identity, rtstruct, slices, write_series
from dicom_samples import save as save_dicom
from labelling_samples import APPROVE, Tab, as_train_reads, opened, unlabelled
from samples import AFFINE, picture, save, volume, write_clip, write_volumes

from speckseg.core.errors import InputError
from speckseg.core.image import Image
from speckseg.core.storage import file_digest
from speckseg.data.audit.dataset import audit_dataset
from speckseg.io.files import read_image, write_image

OWN = "speckseg-labelling"


def approve_dab(project, number, **options):
    tab = Tab(project, number).dab(3, 3, **options).do(APPROVE)
    return project.cases[number].name, tab.classes


def write_files(root, names):
    for seed, name in enumerate(names):
        is_mask = name.startswith("!")
        path = root / name.removeprefix("!")
        if ".n" in name:
            scan, mask = volume(seed)
            write_image(Image(np.uint8(mask == 1) if is_mask else scan, AFFINE), path)
        else:
            image, mask = picture(seed)
            save(path, mask * np.uint8(255) if is_mask else image)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("a.jpg b.jpg", "masks/b.png"),
        ("train/images/a.jpg train/images/b.jpg", "train/masks/b.png"),
        ("images/a.jpg !gt/a_MA.tif images/b.jpg images/c.jpg", "gt/c_MA.tif"),
        ("a.png !a_mask.png b.png c.png", "c_mask.png"),
        ("images/a.jpg !masks/a.jpg images/b.jpg images/c.jpg", "masks/c.png"),
        ("imagesTr/a_0000.nii.gz imagesTr/b_0000.nii.gz", "labelsTr/b.nii.gz"),
        ("p/p_t1.nii p/p_t2.nii !p/p_seg.nii q/q_t1.nii q/q_t2.nii r/r_t1.nii r/r_t2.nii", "r/r_seg.nii"),
        ("p/t1.nii p/t2.nii !p/seg.nii q/t1.nii q/t2.nii r/t1.nii r/t2.nii", "r/seg.nii"),
        ("p/p_t1.nrrd p/p_t2.nrrd q/q_t1.nrrd q/q_t2.nrrd", "q/q_mask.nrrd"),
        ("a.jpg a.png", f"{OWN}/masks/a_png.png"),
    ],
)
def test_a_new_mask_joins_the_layout_and_trains_while_others_are_unlabelled(tmp_path, names, expected):
    write_files(tmp_path, names.split())
    before = {path: file_digest(path) for path in tmp_path.rglob("*.*")}
    with opened(tmp_path) as project:
        name, classes = approve_dab(project, len(project.cases) - 1)
        labelled = {case.name for case in project.cases if case.mask}
    assert (tmp_path / expected).is_file()
    assert before == {path: file_digest(path) for path in before}
    _, maps = as_train_reads(tmp_path)
    assert maps.keys() == labelled
    assert (maps[name] == classes).all()


def test_to_look_at_a_data_set_does_not_excuse_its_missing_masks(tmp_path):
    write_files(tmp_path, ["images/a.png", "!masks/a.png", "images/b.png"])
    with opened(tmp_path) as project:
        Tab(project, 1).dab(5, 5)
    assert "b.png" in audit_dataset(tmp_path, None, None, (), None).problems[0]


def test_a_mask_that_cannot_be_written_stays_and_the_approved_one_takes_its_place(tmp_path):
    data = tmp_path / "data"
    write_files(data / "train", ["images/a.jpg", "!masks/a.jpg", "images/b.jpg", "!masks/b.jpg"])
    before = file_digest(data / "train/masks/a.jpg")
    with opened(data) as project:
        name, classes = approve_dab(project, 0)
        with pytest.raises(InputError, match="soft edges"):
            project.change_class(2, "other", None)
    moved = shutil.move(data, tmp_path / "moved")
    assert file_digest(moved / "train/masks/a.jpg") == before
    for source in (moved, moved / "train", tmp_path):
        assert (as_train_reads(source)[1][name] == classes).all()


def test_a_correction_keeps_the_other_labels_and_the_original_file(tmp_path):
    mask = write_volumes(tmp_path, 2) / "masks/secret00.nii.gz"
    original, before = mask.read_bytes(), read_image(mask).array
    with opened(tmp_path, label=["bright=1"]) as project:
        _, classes = approve_dab(project, 0)
    assert (read_image(mask).array == np.where(classes, 1, before)).all()
    assert [path.read_bytes() for path in tmp_path.glob(f"{OWN}/originals/*/*")] == [original]
    with opened(tmp_path) as project:
        assert project.classes.names_by_value == {1: "bright"}


def test_classes_keep_their_names_and_the_record_tells_where_masks_began(tmp_path, frame_model):
    with opened(unlabelled(tmp_path, 4), frame_model) as project:
        project.change_class(1, "polyp", "#112233")
        project.change_class(2, "scar", None)
        with pytest.raises(InputError, match="taken"):
            project.change_class(2, "Polyp", None)
        Tab(project, 0).take_draft().do(APPROVE)
        name, classes = approve_dab(project, 1, class_number=2)
        Tab(project, 2).do(APPROVE)
    names, maps = as_train_reads(tmp_path)
    assert sorted(names) == ["polyp", "scar"]
    assert (maps[name] == (classes > 0) * (names.index("scar") + 1)).all()
    assert not maps["secret02"].any()
    record = json.loads((tmp_path / OWN / "approved-masks.json").read_text())["masks"]
    assert [entry["began_as_prediction"] for entry in record.values()] == [True, False, False]
    with opened(tmp_path) as project:
        assert (project.classes.names_by_value, project.classes.colour(1)) == ({255: "polyp", 128: "scar"}, "#112233")
        assert (Tab(project, 1).classes == classes).all()


def test_a_table_is_not_written_and_its_labels_are_its_own(tmp_path):
    write_files(tmp_path, ["a.png", "b.png", "c.png", "!shared.png"])
    rows = "image,mask\na.png,shared.png\nb.png,shared.png\nc.png,\n"
    for table in ("one.csv", "two.csv"):
        (tmp_path / table).write_text(rows)
    with opened(tmp_path / "one.csv") as project:
        approved = dict([approve_dab(project, 0), approve_dab(project, 2)])
    _, maps = as_train_reads(tmp_path / "one.csv")
    assert all((maps[name] == classes).all() for name, classes in approved.items())
    assert (maps["b"] == picture(3)[1]).all()
    assert (tmp_path / "one.csv").read_text() == rows
    assert "c.png" in audit_dataset(tmp_path / "two.csv", None, None, (), None).problems[0]


def test_dicom_with_contours_that_are_numbered_in_any_way(tmp_path):
    for number, names in enumerate((["GTV", "Lung"], ["Lung", "GTV"], [], [])):
        series = slices(volume(number)[0], **identity(number))
        folder = write_series(tmp_path / str(number), series)
        if names:
            save_dicom(rtstruct({name: [box(8, 12, 4 + 2 * len(name))] for name in names}, series), folder / "rs.dcm")
    with opened(tmp_path) as project:
        project.change_class(3, "node", None)
        approved = dict([approve_dab(project, 0, class_number=2), approve_dab(project, 2, class_number=3)])
    names, maps = as_train_reads(tmp_path)
    assert (names, len(maps)) == (["GTV", "Lung", "node"], 3)
    assert all((maps[name] == classes).all() for name, classes in approved.items())


@pytest.mark.parametrize("name", ["clip.mp4", "one.png", ""])
def test_a_video_or_a_single_image_can_be_labelled(tmp_path, name):
    if name == "one.png":
        write_files(tmp_path, [name])
    else:
        write_clip(tmp_path / "clip.mp4", [0, 400, 1000, 2000])
    with opened(tmp_path / name) as project:
        case, classes = approve_dab(project, 0)
    with opened(tmp_path / name) as project:
        assert project.statuses() == ["approved"] + ["unlabelled"] * (0 if name == "one.png" else 2)
    assert (as_train_reads(tmp_path)[1][case] == classes).all()
