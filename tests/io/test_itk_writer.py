import numpy as np
import pytest
import SimpleITK
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from speckseg import read_image
from speckseg.io.files import write_image


@given(
    st.sampled_from([".nrrd", ".nhdr", ".mha", ".mhd"]),
    st.sampled_from(["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"]),
    st.sampled_from([2, 3]),
    st.sampled_from([(), (3,)]),
    st.integers(0, 999),
)
def test_itk_finds_its_own_image_in_our_copy(tmp_path_factory, ending, dtype, dims, channels, seed):
    random, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("itk")
    array = random.integers(0, 100, (*random.integers(2, 6, dims), *channels)).astype(dtype)
    source = SimpleITK.GetImageFromArray(array, isVector=bool(channels))
    turn = Rotation.random(rng=random) if dims == 3 else Rotation.from_euler("z", random.uniform(0, 6))
    source.SetDirection(turn.as_matrix()[:dims, :dims].ravel())
    source.SetSpacing(random.uniform(0.1, 4, dims))
    source.SetOrigin(random.normal(0, 100, dims))
    SimpleITK.WriteImage(source, folder / f"source{ending}")
    write_image(read_image(folder / f"source{ending}"), folder / f"copy{ending}")
    copy = SimpleITK.ReadImage(folder / f"copy{ending}")
    assert copy.GetPixelID() == source.GetPixelID()
    assert np.array_equal(SimpleITK.GetArrayFromImage(copy), array)
    for geometry in (SimpleITK.Image.GetDirection, SimpleITK.Image.GetSpacing, SimpleITK.Image.GetOrigin):
        assert geometry(copy) == pytest.approx(geometry(source))
