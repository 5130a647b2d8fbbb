import numpy as np
from anatomy_samples import move
from hypothesis import given
from hypothesis import strategies as st

from speckseg.preprocessing.regridding import edge_to_edge, mapped, regridded_channel, regridded_classes


@given(st.tuples(*[st.integers(8, 15)] * 3), st.floats(0.6, 5), st.floats(-12, 12))
def test_a_lesion_of_one_voxel_survives_on_any_grid(place, coarseness, degrees):
    classes = np.zeros((24, 24, 24), np.uint8)
    classes[place] = 2
    shape = (round(24 / coarseness),) * 3
    matrix = move((degrees, 0, 0)) @ edge_to_edge(shape, classes.shape)
    regridded = regridded_classes(classes, matrix, shape)
    assert set(np.unique(regridded)) == {0, 2}
    assert np.abs(mapped(matrix, np.argwhere(regridded)) - place).max() <= coarseness + 0.5


def test_a_thin_lesion_between_thick_slices_keeps_its_volume():
    classes = np.zeros((20, 10, 10), np.uint8)
    classes[5, 2:7, 2:8] = 1
    assert regridded_classes(classes, edge_to_edge((4, 10, 10), classes.shape), (4, 10, 10)).sum() == 30 / 5


def test_a_bright_voxel_between_the_samples_still_shows_and_air_fills_what_a_ct_lacks():
    channel = np.full((20, 6, 6), -1000, np.int16)
    channel[6, 3, 3] = 0
    regridded = regridded_channel(channel, edge_to_edge((4, 6, 6), channel.shape), (6, 6, 6))
    assert regridded.dtype == np.int16
    assert regridded[1, 3, 3] > -900
    assert (regridded[4:] == -1000).all()
