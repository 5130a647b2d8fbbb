"""Arrays and files that the tests of several formats share."""

import os
import sys
from contextlib import contextmanager

import numpy as np
import pytest
import tifffile
from dicom_samples import AFFINE

from speckseg import Image, read_image
from speckseg.io.video import video_writer

RANDOM = np.random.default_rng(0)
RGB = RANDOM.integers(0, 256, (3, 5, 3), np.uint8).repeat(16, 0).repeat(16, 1)
GREY = RGB[..., 0]
DEEP = RANDOM.integers(0, 4096, (40, 50, 4), np.uint16)
LESION = np.pad(np.ones((30, 40), bool), 2)


def differs_by(found, expected):
    assert found.shape == expected.shape
    return np.abs(found.astype(int) - expected).mean()


STACK = np.arange(5 * 6 * 7, dtype=np.uint8).reshape(5, 6, 7)
PLANE = STACK[0]


def write_imagej(path, array, extratags=(), **fields):
    """Columns are 0.5 apart, and rows 0.25."""
    metadata = {"axes": "ZYX"[-array.ndim :], **fields}
    tifffile.imwrite(path, array, imagej=True, resolution=(2, 4), metadata=metadata, extratags=extratags)
    return path


def spacing_of(path):
    grid = read_image(path).grid
    return pytest.approx(grid.spacing[-grid.dims :]) if grid.unit == "mm" else None


SPECKLE = np.random.default_rng(0).integers(0, 2, (20, 18, 6), np.uint8)
SPECKLE_2D = Image(SPECKLE[:, :, 0])
IMAGES = {
    **dict.fromkeys((".png", ".bmp", ".tif"), SPECKLE_2D),
    ".tiff": Image(SPECKLE, np.eye(4)),
    **dict.fromkeys((".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd"), Image(SPECKLE, AFFINE)),
}
LATIN_1 = os.fsdecode(b"M\xfcller") if sys.platform == "linux" else "Müller"


@contextmanager
def files_limited_to(size_bytes):
    """A write beyond the limit is cut short and the next one fails, as on a full disk."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def assert_a_full_disk_changes_nothing(folder, write_new, write_earlier):
    write_new()
    needed_bytes = max(map(len, contents(folder).values()))
    write_earlier()
    earlier = contents(folder)
    for limit in (0, needed_bytes // 2, needed_bytes - 30):
        with pytest.raises(OSError, match="too large"), files_limited_to(limit):
            write_new()
        assert contents(folder) == earlier


def write_video(path):
    with video_writer(path) as write:
        for number in range(3):
            write(SPECKLE[:, :, number : number + 3] * np.uint8(255), number / 25)
