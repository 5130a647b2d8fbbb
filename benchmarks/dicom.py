"""Read DICOM series with speckseg and with SimpleITK's series reader, side by side. Both find and sort the files."""

import os
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK
from pydicom import uid
from pydicom.data import get_testdata_file

import speckseg

REPEATS = 5
SERIES = [
    ("Uncompressed", None, 300, 512),
    ("Uncompressed", None, 200, 128),
    ("RLE", uid.RLELossless, 100, 512),
    ("JPEG-LS", uid.JPEGLSLossless, 100, 512),
]


def write_series(folder, syntax, count, side):
    """A noisy disc in air, under the header of pydicom's own CT sample."""
    dataset = pydicom.dcmread(get_testdata_file("CT_small.dcm", download=False))
    rows, columns = np.ogrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    pixels = (rows**2 + columns**2 < 0.6) * np.random.default_rng(0).normal(1050, 20, (side, side))
    dataset.set_pixel_data(pixels.astype(np.int16), "MONOCHROME2", 16)
    if syntax:
        dataset.compress(syntax)
    for number in range(count):
        dataset.SOPInstanceUID, dataset.InstanceNumber = uid.generate_uid(), number + 1
        dataset.ImagePositionPatient[2] = 1.25 * number
        dataset.save_as(folder / f"{number}.dcm", enforce_file_format=True)
    return folder


def with_itk(folder):
    files = SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))
    return SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(files)).T


def with_speckseg(folder):
    speckseg.io.dicom.series._scans.clear()  # Every repeat sorts the files anew.
    return speckseg.read_image(folder).array


def compare(title, folder):
    equal, times = (
        np.array_equal(speckseg.read_image(folder).array, with_itk(folder)),
        {with_itk: [], with_speckseg: []},
    )
    for _ in range(REPEATS):
        for read, found in times.items():
            started = time.perf_counter()
            read(folder)
            found.append(time.perf_counter() - started)
    theirs, ours = (1000 * statistics.median(found) for found in times.values())
    print(f"| {title} | {theirs:.0f} | {ours:.0f} | {ours / theirs:.2f} | {'yes' if equal else 'no'} |", flush=True)


def main():
    SimpleITK.ProcessObject.SetGlobalWarningDisplay(False)
    print("| Series | SimpleITK (ms) | speckseg (ms) | Ours / theirs | Same voxels |\n|---|--:|--:|--:|---|")
    for title, syntax, count, side in SERIES:
        with tempfile.TemporaryDirectory() as scratch:
            compare(f"{title}, {count} of {side}x{side}", write_series(Path(scratch), syntax, count, side))
    if (real := Path(os.environ.get("SPECKSEG_DATA", "absent"), "formats/dicom/ct-series")).is_dir():
        compare("A real CT in JPEG 2000, 20 of 512x512", real)


if __name__ == "__main__":
    main()
