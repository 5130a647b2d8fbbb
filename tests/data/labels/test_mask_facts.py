import numpy as np
import pytest
from mask_samples import DISCS, SECOND, meaning, write_values

from speckseg import InputError


def test_a_faint_value_in_mask_after_mask_is_no_stain(tmp_path):
    paths = sorted(write_values(tmp_path, [255 * disc + 10 * SECOND for disc in DISCS]).iterdir())
    with pytest.raises(InputError, match="--label 10 --label 255"):
        meaning(paths)
    assert np.array_equal(meaning(paths, 10)[1][0], SECOND)
