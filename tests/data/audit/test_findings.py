import json
import shutil

import numpy as np
import pytest
from samples import AFFINE, picture, volume, write_frames, write_volumes
from samples import save as save_picture

import speckseg
from speckseg import Image, InputError
from speckseg.io.files import write_image


def test_copies_across_splits_and_empty_masks(cli, tmp_path):
    train = write_frames(tmp_path / "data/train", 12)
    (tmp_path / "data/test/images").mkdir(parents=True)
    shutil.copy(train / "images/secret03.png", tmp_path / "data/test/images/copy<b>.png")
    save_picture(tmp_path / "data/test/images/resaved.jpg", picture(5)[0])
    save_picture(
        tmp_path / "data/test/images/new.png", np.random.default_rng(0).integers(255, size=(64, 80, 3), dtype=np.uint8)
    )
    save_picture(train / "masks/secret07.png", np.zeros((64, 80), bool))
    done = cli("inspect", tmp_path / "data", "-o", tmp_path / "audit", "--json")
    findings = done.json["findings"]
    pairs = {
        (pair["case"], pair["like"], pair["identical"]) for pair in findings["across_splits"] if pair["split"] == "test"
    }
    assert pairs == {("copy<b>", "secret03", True), ("resaved", "secret05", False)}
    assert (findings["copies"], findings["empty_masks"]) == ([["secret03", "copy<b>"]], ["secret07"])
    page = (tmp_path / "audit/report.html").read_text()
    assert all(text in page for text in ("The smallest lesions", "Near copies across splits", "copy&lt;b&gt;"))


def test_outliers_in_spacing_and_intensity(tmp_path):
    image, mask = volume(20)
    write_volumes(tmp_path, 8)
    for name, voxels, affine in (("coarse", image, AFFINE * [4, 4, 4, 1]), ("bright", image * 50.0, AFFINE)):
        write_image(Image(voxels, affine), tmp_path / f"images/{name}.nii.gz")
        write_image(Image(mask, affine), tmp_path / f"masks/{name}.nii.gz")
    outliers = {(entry["case"], entry["measure"]) for entry in speckseg.inspect(tmp_path)["findings"]["outliers"]}
    assert {case for case, _ in outliers} == {"coarse", "bright"}
    assert {("coarse", "finest spacing"), ("bright", "intensity range of channel 0")} <= outliers


def test_another_report_is_not_written_over(pictures, frame_model):
    with pytest.raises(InputError, match="no record of writing it"):
        speckseg.inspect(pictures, frame_model / "run")


def test_a_case_unlike_the_training_data_is_a_warning(cli, volume_model, tmp_path):
    image = volume(30)[0]
    ct = np.where(np.arange(28)[:, None, None] < 5, -1000, image - 260).astype(np.int16)
    for name, voxels, affine in (
        ("usual", 9.0 * image, AFFINE),
        ("ct", ct, AFFINE),
        ("fine", image, AFFINE * [0.2, 0.2, 0.2, 1]),
    ):
        write_image(Image(voxels, affine), tmp_path / f"in/{name}.nii.gz")
    done = cli("predict", volume_model, tmp_path / "in", "-o", tmp_path / "out")
    masks = json.loads((tmp_path / "out/predictions.json").read_text())["masks"]
    assert (done.status, masks["usual.nii.gz"]["warnings"]) == (0, [])
    assert "looks like CT" in masks["ct.nii.gz"]["warnings"][0]
    assert "voxels measure 0.2 mm" in masks["fine.nii.gz"]["warnings"][0]
    assert "ct.nii.gz: It looks like CT" in done.err
