"""LUNA16's layout: MetaImage scans in subset folders, and a table of nodule centres in place of masks."""

import hashlib
import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from speckseg.core.errors import InputError, raise_problems
from speckseg.core.storage import cache_folder, write_text
from speckseg.data.cases import ONLY_CHANNEL, Case, Dataset
from speckseg.data.layouts.csv_rows import plain_title, read_rows
from speckseg.io.failures import naming_file
from speckseg.io.files import extension, stem
from speckseg.io.spheres import Sphere, spheres_text

_COLUMNS = ("seriesuid", "coordx", "coordy", "coordz", "diametermm")
_SUBSET = re.compile(r"subset(\d+)", re.IGNORECASE)


def read(root: Path, files: Sequence[Path], known_channels: Collection[str]) -> Dataset | None:
    """None if the folder has another layout. A scan that the table does not list is healthy."""
    scans = [path for path in files if extension(path) == ".mhd" and not path.parent.name.startswith("seg-lungs")]
    top = root.resolve().parent if _SUBSET.fullmatch(root.resolve().name) else root
    tables = [
        path for path in (*top.glob("*"), *top.glob("*/*.[cC][sS][vV]")) if path.name.lower() == "annotations.csv"
    ]
    if not scans or not tables or b"seriesuid" not in tables[0].read_bytes().replace(b"\0", b"").lower():
        return None
    from speckseg.io.itk import read_geometry

    nodules = _read_nodules(tables[0])
    cases: dict[str, Case] = {}
    for scan in scans:
        if (name := stem(scan)) in cases:
            raise InputError(f"{scan}: this scan lies at {cases[name].first_image} too. Keep one.")
        with naming_file(scan):
            text = spheres_text(*read_geometry(scan), sorted(nodules[name]))
        mask = cache_folder("spheres") / hashlib.sha256(text.encode()).hexdigest()[:16] / f"{name}.spheres"
        if not mask.exists():
            write_text(mask, text)
        subset = _SUBSET.fullmatch(scan.resolve().parent.name) or _SUBSET.fullmatch(scan.parent.name)
        cases[name] = Case(name, {ONLY_CHANNEL: scan}, mask, group=name, fold=int(subset[1]) if subset else None)
    unused = sorted(set(files) - set(scans))
    return Dataset(root, list(cases.values()), class_names={1: "nodule"}, unused=unused)


def _read_nodules(table: Path) -> dict[str, list[Sphere]]:
    (_, header), *rows = read_rows(
        table,
        lambda row: set(_COLUMNS) <= set(map(plain_title, row)),
        "no header with seriesuid, coordX, coordY, coordZ and diameter_mm was found. Restore the distributed file.",
    )
    nodules = defaultdict(list)
    problems = []
    for line, row in rows:
        if row == header:
            continue
        cells = dict(zip(map(plain_title, header), row, strict=False))
        try:
            left, posterior, superior, diameter = (float(cells[name].replace(",", ".")) for name in _COLUMNS[1:])
        except KeyError, ValueError:
            left = posterior = superior = diameter = math.nan
        if any(row[len(header) :]) or not (math.isfinite(left + posterior + superior + diameter) and diameter > 0):
            problems.append(
                f"{table}, line {line}: {row[1:]} are not three coordinates and a diameter above 0. Correct them."
            )
        elif not cells.get("seriesuid"):
            problems.append(f"{table}, line {line}: it names no scan. Fill in its seriesuid.")
        else:
            nodules[cells["seriesuid"]].append((-left, -posterior, superior, diameter))
    raise_problems(problems)
    return nodules
