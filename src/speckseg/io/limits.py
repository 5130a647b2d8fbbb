"""The largest image that is read."""

import math
from collections.abc import Sequence

from speckseg.core.errors import InputError

MAX_VALUES = 2**31


def check_size(shape: Sequence[int]) -> None:
    """Refuse a header that claims too much, before any voxel is decoded."""
    if math.prod(map(int, shape)) > MAX_VALUES:
        size = "x".join(map(str, shape))
        raise InputError(f"its header claims {size} values, and the limit is {MAX_VALUES:,}. Crop or split it.")
