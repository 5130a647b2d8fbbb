"""inspect as a data audit, doubts at prediction, and the size limits."""

import json
import shutil
import struct
import subprocess
import sys
import zlib

import nibabel
import numpy as np
import pytest
from dicom_samples import instance, save, with_pixels
from pydicom import uid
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


def test_disagreeing_nifti_forms_are_named(tmp_path, caplog):
    file = nibabel.Nifti1Image(np.zeros((8, 8, 8), np.int16), AFFINE)
    file.set_qform(np.diag([-1.0, 1, 1, 1]), 1, update_affine=False)
    nibabel.save(file, tmp_path / "a.nii")
    assert np.allclose(speckseg.read_image(tmp_path / "a.nii").affine, AFFINE)
    assert "qform and sform disagree" in caplog.text


@pytest.mark.parametrize(
    ("title", "meant"), [("gropu", "group"), ("patinet", "patient"), ("Folds", "fold"), ("maks", "mask")]
)
def test_a_mistyped_column_is_not_passed_over(tmp_path, title, meant):
    (tmp_path / "t.csv").write_text(f"image,{title},folder,patient_age,grade\na.png,1,x,3,2")
    with pytest.raises(InputError, match=f"'{title}'. Did you mean '{meant}'"):
        speckseg.inspect(tmp_path / "t.csv")


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.bmp", "a.tif", "v.tif", "v.nii", "v.nii.gz", "v.nrrd", "v.mha"])
def test_a_truncated_file_is_refused_or_whole(tmp_path, name):
    path = tmp_path / name
    if name.startswith("a") and not name.endswith("tif"):
        save_picture(path, picture(0)[0])
    else:
        write_image(
            Image(picture(0)[0]) if name.startswith("a") else Image(volume(0)[0].view(np.uint16), np.eye(4)), path
        )
    whole, content = speckseg.read_image(path).array, path.read_bytes()
    for share in (0, 0.01, 0.2, 0.5, 0.8, 0.97):
        path.write_bytes(content[: int(share * len(content))])
        try:
            assert np.array_equal(speckseg.read_image(path).array, whole)
        except InputError as error:
            assert name in str(error)


CAPPED = """
import resource, sys, warnings
import SimpleITK, imagecodecs, nibabel, pydicom, tifffile
from speckseg import InputError, read_image
import speckseg.io.dicom.images
warnings.simplefilter("error")
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**29,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for path in sys.argv[1:]:
    try:
        print(read_image(path).array.shape)
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="The caps are Linux's.")
def test_huge_headers_are_refused_under_a_cap_and_100_megapixels_are_read(tmp_path):
    import tifffile

    small = np.zeros((16, 16), np.uint8)
    png = bytearray(save_picture(tmp_path / "huge.png", small).read_bytes())
    png[16:24] = struct.pack(">II", 90000, 90000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "huge.png").write_bytes(png)
    jpeg = bytearray(save_picture(tmp_path / "huge.jpg", small).read_bytes())
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, 65000, 65000)
    (tmp_path / "huge.jpg").write_bytes(jpeg)
    tifffile.imwrite(tmp_path / "huge.tif", small, metadata=None, compression="zlib")
    with tifffile.TiffFile(tmp_path / "huge.tif", mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            file.pages[0].tags[tag].overwrite(90000)
    header = nibabel.Nifti2Header()
    header.set_data_shape((90000, 90000, 900))
    header["vox_offset"] = 544
    (tmp_path / "huge.nii").write_bytes(header.binaryblock + bytes(4))
    (tmp_path / "huge.nrrd").write_text(
        "NRRD0004\ntype: short\ndimension: 3\nsizes: 9000 9000 9000\nendian: little\nencoding: raw\n\n"
    )
    (tmp_path / "huge.mha").write_text(
        "ObjectType = Image\nNDims = 3\nDimSize = 9000 9000 9000\nElementType = MET_SHORT\nElementDataFile = LOCAL\n"
    )
    dataset = with_pixels(instance(uid.CTImageStorage), small)
    dataset.NumberOfFrames = 2**31 - 1
    save(dataset, tmp_path / "huge.dcm")
    paths = [*sorted(tmp_path.iterdir()), save_picture(tmp_path / "real.jpg", np.zeros((10000, 10000), np.uint8))]
    lines = subprocess.run(
        [sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True, timeout=60
    ).stdout.splitlines()
    assert ["the limit is" in line for line in lines[:-1]] == [True] * 7, lines
    assert lines[-1] == "(10000, 10000)"
