"""Check `measure` against SimpleITK's shape statistics, and its memory against the number of scans.

Usage: measuring.py. SPECKSEG_DATA names the data.
"""

import csv
import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK

import speckseg

DATA = Path(os.environ["SPECKSEG_DATA"]).resolve()
SCAN_COUNTS = (200, 2000)
# Started from a small process, since a child's peak memory begins at its parent's.
USAGE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True);"
    "used = resource.getrusage(resource.RUSAGE_CHILDREN); print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1e3)"
)


def pairs(images, masks):
    return list(zip(sorted(DATA.glob(images)), sorted(DATA.glob(masks)), strict=True))


def write_table(path, listed):
    path.write_text("case,image,mask\n" + "".join(f"{n},{image},{mask}\n" for n, (image, mask) in enumerate(listed)))
    return path


def by_simpleitk(image_path, mask_path):
    """Each lesion's volume, longest diameter, mean and peak. Its Feret diameter lacks the voxel that speckseg adds."""
    image, mask = SimpleITK.ReadImage(image_path, SimpleITK.sitkFloat64), SimpleITK.ReadImage(mask_path)
    parts = SimpleITK.ConnectedComponent(mask != 0, True)
    found = SimpleITK.LabelIntensityStatisticsImageFilter()
    found.ComputeFeretDiameterOn()
    found.Execute(parts, image)
    voxel = min(mask.GetSpacing())
    return [
        (found.GetPhysicalSize(n), found.GetFeretDiameter(n) + voxel, found.GetMean(n), found.GetMaximum(n))
        for n in found.GetLabels()
    ]


def agreement(name, listed, scratch):
    speckseg.measure(write_table(scratch / f"{name}.csv", listed), scratch / name, pages=False)
    columns = ("size", "longest_diameter", "mean_intensity", "peak_intensity")
    with (scratch / name / "lesions.csv").open() as file:
        ours = np.array([[float(row[column]) for column in columns] for row in csv.DictReader(file)])
    theirs = np.array([lesion for pair in listed for lesion in by_simpleitk(*pair)])
    differences = np.abs(np.sort(ours, axis=0) - np.sort(theirs, axis=0)).max(axis=0)
    print(name, len(listed), "scans", len(ours), "lesions", dict(zip(columns, differences.tolist(), strict=True)))


def usage(count, listed, scratch):
    folder = scratch / f"scans-{count}"
    for number, pair in enumerate(itertools.islice(itertools.cycle(listed), count)):
        for part, path in zip(("images", "masks"), pair, strict=True):
            (folder / part).mkdir(parents=True, exist_ok=True)
            (folder / part / f"{number}{''.join(path.suffixes)}").write_bytes(path.read_bytes())
    command = [sys.executable, "-m", "speckseg", "measure", folder, "-o", scratch / f"measured-{count}"]
    seconds, megabytes = map(float, subprocess.check_output([sys.executable, "-c", USAGE, *command]).split())
    print(f"{count} scans with pages: {seconds:.0f} CPU s, {megabytes:.0f} MB")


if __name__ == "__main__":
    nodules = pairs("lidc/image/*", "lidc/nodule_mask/*")
    with tempfile.TemporaryDirectory() as scratch:
        agreement("lidc", nodules, Path(scratch))
        agreement("ms", pairs("ms/ljubljana/*/FLAIR*", "ms/ljubljana/*/*mask*"), Path(scratch))
        for count in SCAN_COUNTS:
            usage(count, nodules, Path(scratch))
