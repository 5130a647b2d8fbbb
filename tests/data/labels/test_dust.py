import numpy as np
import pytest
from samples import ball

from speckseg import Image
from speckseg.core.components import find_components
from speckseg.data.labels.dust import join_dust


def test_dust_joins_its_lesion_and_distant_specks_stay():
    mask = ball((1, 200, 200), (0, 30, 30), 15)
    mask[0, 30, 48] = mask[0, 180, 180] = True
    assert sorted(join_dust(find_components(mask), Image(mask[0]).grid).voxels) == [1, mask.sum() - 1]


@pytest.mark.parametrize(("voxels", "slice_mm", "lesions"), [(13, 1, 1), (14, 1, 2), (3, 4, 1), (4, 4, 2)])
def test_a_lesion_beside_a_far_larger_one_is_no_dust(voxels, slice_mm, lesions):
    mask = ball((40, 40, 40), (20, 20, 20), 15) & ~ball((40, 40, 40), (20, 20, 20), 10)
    mask[20, 20, 13 : 13 + voxels] = True
    grid = Image(mask, np.diag([1, 1, slice_mm, 1])).grid
    assert join_dust(find_components(mask), grid).count == lesions
