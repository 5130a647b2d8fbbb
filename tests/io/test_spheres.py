import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import speckseg
from speckseg.io.spheres import spheres_text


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
