import math

import numpy as np
import pytest
from public_layouts import write_luna16

import speckseg
from speckseg import InputError
from speckseg.data.audit.dataset import audit_dataset
from speckseg.data.layouts.discovery import find_dataset


def test_luna16_draws_spheres_and_writes_nothing_beside_the_scans(tmp_path):
    before = set(write_luna16(tmp_path).rglob("*"))
    cases = find_dataset(tmp_path).cases
    assert [case.fold for case in cases] == list(range(10))
    image, mask = speckseg.read_image(cases[0].first_image), speckseg.read_image(cases[0].mask)
    assert mask.grid.matches(image.grid)
    assert np.median(image.array[mask.array > 0]) > 0
    assert not speckseg.read_image(cases[9].mask).array.any()
    assert set(tmp_path.rglob("*")) == before
    assert [case.mask for case in find_dataset(tmp_path / "subset0").cases] == [cases[0].mask]
    assert [case.fold for case in audit_dataset(tmp_path, None, None, [], None, folds=5).cases] == [0, 1, 2, 3, 4] * 2
    with pytest.raises(InputError, match="ask for 10 folds"):
        audit_dataset(tmp_path, None, None, [], None, folds=4)


def test_luna16s_table_as_a_spreadsheet_saves_it(tmp_path):
    table = write_luna16(tmp_path) / "annotations.csv"
    clean, (header, *rows) = find_dataset(tmp_path).cases, table.read_text().splitlines()
    rows = [f"{row.partition(',')[0]};{row.partition(',')[2].replace(',', ';').replace('.', ',')}" for row in rows]
    table.write_text(
        "\r\n".join(["Nodules;;", "", header.upper().replace(",", ";"), *rows, ";;"]), encoding="utf-8-sig"
    )
    assert find_dataset(tmp_path).cases == clean
    table.write_text(f"{header}\n1.3.6.1.4.0.77,1,2,3,\n")
    with pytest.raises(InputError, match="line 2"):
        find_dataset(tmp_path)
    table.write_text(f"{header}\n1.3.6.1.4.0.77,900,2,3,4\n")
    with pytest.raises(InputError, match="outside the scan"):
        speckseg.read_image(find_dataset(tmp_path).cases[0].mask)


def test_luna16s_real_table_and_headers(real_data):
    listed = (real_data / "luna16/annotations.csv").read_text().splitlines()
    cases = find_dataset(real_data / "luna16").cases
    assert len(cases) == 2
    drawn = 0
    for case in cases:
        mask = speckseg.read_image(case.mask)
        nodules = np.array([row.split(",")[1:] for row in listed if row.startswith(case.name)], float).reshape(-1, 4)
        header = dict(line.split(" = ") for line in case.first_image.read_text().splitlines())
        origin, spacing = (np.array(header[key].split(), float) for key in ("Offset", "ElementSpacing"))
        assert mask.array.sum() * spacing.prod() == pytest.approx((math.pi / 6 * nodules[:, 3] ** 3).sum(), rel=0.25)
        assert mask.array[tuple(((nodules[:, :3] - origin) / spacing).round().astype(int).T)].all()
        drawn += len(nodules)
    assert drawn
