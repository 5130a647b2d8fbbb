"""Cases and tables that the tests of layouts and patients share."""

import hashlib
from collections import defaultdict
from pathlib import Path

from speckseg.data.cases import Case
from speckseg.data.layouts.discovery import find_dataset
from speckseg.data.patients.groups import with_inferred_patients, with_named_patients


def code(number, length=10):
    return hashlib.sha256(str(number).encode()).hexdigest()[:length]


def partition(keys):
    members = defaultdict(list)
    for index, key in enumerate(keys):
        members[key].append(index)
    return sorted(members.values())


def groups_of(cases):
    return partition(case.group or case.name for case in cases)


def grouped(paths):
    return with_inferred_patients(with_named_patients([Case(path, {"image": Path(path)}) for path in paths]))


def table_cases(folder, **columns):
    count = len(next(iter(columns.values())))
    columns = {"image": [f"{code(number)}.png" for number in range(count)]} | columns
    rows = [columns, *zip(*columns.values(), strict=True)]
    (folder / "t.csv").write_text("\n".join(",".join(map(str, row)) for row in rows), encoding="utf-8")
    return find_dataset(folder / "t.csv").cases


OWNERS = [number % 8 for number in range(24)]
