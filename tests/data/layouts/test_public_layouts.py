import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from public_layouts import write_adam, write_brats, write_luna16, write_polyp, write_structseg, write_word
from scipy.spatial.transform import Rotation

import speckseg
from speckseg import InputError
from speckseg.data.audit.dataset import audit_dataset
from speckseg.data.layouts.discovery import find_dataset
from speckseg.io.spheres import spheres_text


def test_polyp_benchmark(tmp_path):
    assert Counter(case.split for case in find_dataset(write_polyp(tmp_path)).cases) == {"train": 6, "test": 2}


@pytest.mark.parametrize(
    ("separator", "channels"), [("_", ["flair", "t1", "t1ce", "t2"]), ("-", ["t1c", "t1n", "t2f"])]
)
def test_brats(tmp_path, separator, channels):
    found = speckseg.inspect(write_brats(tmp_path, separator, channels), label=1)
    assert (found["cases"], found["groups"], found["problems"]) == (6, 6, [])
    assert sorted(found["channels"]) == channels


def test_adam_ignores_treated_aneurysms_and_keeps_a_persons_visits_together(tmp_path):
    audit = audit_dataset(write_adam(tmp_path), None, None, [], None, folds=5)
    assert (audit.channels, audit.labels.as_specs(), audit.labels.ignored) == (
        ["TOF", "struct_aligned"],
        ["aneurysm=1"],
        (2,),
    )
    folds = {case.name: case.fold for case in audit.cases}
    assert folds["10051B"] == folds["10051F"]
    assert len(set(folds.values())) == 5
    assert [case.name for case in find_dataset(tmp_path / "10002").cases] == ["10002"]


def test_structseg_and_word(tmp_path):
    found = speckseg.inspect(write_structseg(tmp_path / "s"), label=5)
    assert (found["groups"], found["lesions"]["count"]) == (5, 4)
    assert found["plan"]["windows"] != [[]]
    assert speckseg.inspect(write_word(tmp_path / "w"), label=12)["split"] == {"train": 3, "val": 1, "test": 2}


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


@given(st.integers(0, 10**6))
def test_a_sphere_has_its_volume_and_centre_on_any_grid(tmp_path_factory, seed):
    random, affine = np.random.default_rng(seed), np.eye(4)
    spacing, diameter = random.uniform(0.6, 2, 3) * random.choice([-1, 1], 3), random.uniform(12, 18)
    affine[:3] = np.column_stack([Rotation.random(rng=random).as_matrix() * spacing, random.normal(0, 100, 3)])
    centre = (affine @ [*random.uniform(18, 22, 3), 1])[:3]
    path = tmp_path_factory.mktemp("sphere") / "a.spheres"
    path.write_text(spheres_text((40, 40, 40), affine, [(*centre.tolist(), diameter)]))
    inside = np.argwhere(speckseg.read_image(path).array)
    assert len(inside) * abs(spacing.prod()) == pytest.approx(math.pi / 6 * diameter**3, rel=0.06)
    assert np.abs((affine @ [*inside.mean(axis=0), 1])[:3] - centre).max() < 0.3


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
