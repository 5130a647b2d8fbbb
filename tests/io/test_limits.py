import struct
import subprocess
import sys
import zlib

import nibabel
import numpy as np
import pytest
from dicom_samples import instance, save, with_pixels
from pydicom import uid
from samples import save as save_picture

from speckseg import InputError, read_image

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


def test_a_header_that_claims_too_much_is_refused(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((30000, 30000, 30000))
    header["vox_offset"] = 352
    (tmp_path / "huge.nii").write_bytes(header.binaryblock + bytes(4))
    with pytest.raises(InputError, match="the limit is"):
        read_image(tmp_path / "huge.nii")
