"""From an image's upright grid to the plan's working grid, and back."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from speckseg.errors import InputError
from speckseg.image import Array, Grid, Image, Shape, axes_with_first
from speckseg.io.limits import MAX_VALUES
from speckseg.planning.fingerprint import Fingerprint, whole_lesions
from speckseg.planning.plan import Plan
from speckseg.planning.resampling import resize, resize_classes, resize_slices

_STATISTICS_SAMPLES = 200_000
_TINIEST_PERCENTILE = 2
MAX_DEVIATIONS = 30


def working_shape(grid: Grid, plan: Plan) -> Shape:
    if plan.resizes_whole:
        shape = (grid.shape[plan.slice_axis], *plan.patch[1:])
    else:
        extent = grid.extent[list(axes_with_first(plan.slice_axis))]
        depth, height, width = (max(1, round(size)) for size in (extent / plan.spacing).tolist())
        shape = (depth if grid.dims == 3 else 1, height, width)
    if math.prod(shape) > MAX_VALUES:
        raise InputError(f"At the plan's spacing, {grid} would be too large. Check the spacing in its header.")
    return shape


def working_voxels_each(grid: Grid, plan: Plan) -> float:
    return math.prod(working_shape(grid, plan)) / math.prod(grid.shape)


def tiniest_working_voxels(data: Fingerprint, plan: Plan, classes: int) -> list[float]:
    """For each class, the size that all but the smallest 2% of its lesions reach. Every case weighs the same."""
    sizes = np.concatenate([case.lesion_voxels * working_voxels_each(case.grid, plan) for case in data.cases])
    indices = np.concatenate([case.lesion_places[:, 0] for case in data.cases])
    return [data.low_percentile(sizes, _TINIEST_PERCENTILE, indices == index) for index in range(classes)]


def prepare_image(image: Image, plan: Plan) -> Array:
    """The normalised float32 array (channels, depth, height, width) that the network sees parts of."""
    channels = _conformed_channels(image, plan)
    shape = working_shape(image.grid, plan)
    prepared = np.empty((plan.channels, *shape), np.float32)
    for index, (channel, window) in enumerate(zip(channels, plan.windows, strict=True)):
        resize(_finite(channel).transpose(axes_with_first(plan.slice_axis)), shape, out=prepared[index])
        _normalise(prepared[index], window)
    return prepared


def prepare_classes(classes: Array, grid: Grid, plan: Plan) -> Array:
    return resize_classes(classes.transpose(axes_with_first(plan.slice_axis)), working_shape(grid, plan))


def restore(working: Iterable[Array | None], grid: Grid, plan: Plan, floor: float = 0) -> Iterator[dict[int, Array]]:
    """Slices (maps, height, width) of the working grid as those of the upright grid along the plan's slice axis.

    A slice that is None, and a map that stays below `floor`, count as 0 and are left out.
    """
    slices = ({} if maps is None else {i: one for i, one in enumerate(maps) if one.max() >= floor} for maps in working)
    depth, height, width = (grid.shape[axis] for axis in axes_with_first(plan.slice_axis))
    return resize_slices(slices, working_shape(grid, plan)[0], (depth, height, width))


def count_erased(classes: Array, working: Array, class_count: int, plan: Plan) -> int:
    """The lesions of an upright class map that have no voxel left in its working form."""
    axes = list(axes_with_first(plan.slice_axis))
    scale = np.divide(working.shape, np.take(classes.shape, axes))
    if scale.min() >= 1:
        return 0
    erased = 0
    for number, lesions in enumerate(whole_lesions(classes, class_count), 1):
        moved = ((lesions.points[:, axes] + 0.5) * scale).astype(int)
        erased += int(np.count_nonzero(lesions.means(working[tuple(moved.T)] == number) == 0))
    return erased


def _conformed_channels(image: Image, plan: Plan) -> list[Array]:
    if image.grid.dims != plan.image_dims:
        hint = " A volume needs speckseg.Image(array, affine)." if image.affine is None else ""
        raise InputError(f"The image is {image.grid.dims}D ({image.grid}), and the model is {plan.image_dims}D.{hint}")
    voxels = image.upright()
    if image.channels == plan.channels:
        return list(voxels)
    if image.affine is None and {image.channels, plan.channels} == {1, 3}:  # Grey and colour pictures mix.
        return [voxels[0] if image.channels == 1 else voxels.mean(axis=0, dtype=np.float32)] * plan.channels
    raise InputError(f"The image has {image.channels} channel(s), and the model takes {plan.channels}.")


def _finite(channel: Array) -> Array:
    if channel.dtype.kind != "f" or (known := np.isfinite(channel)).all():
        return channel
    return np.where(known, channel, channel[known].min() if known.any() else 0)


def _normalise(channel: Array, window: tuple[float, ...]) -> None:
    if window:
        np.clip(channel, *window, out=channel)
        mean, deviation = sum(window) / 2, (window[1] - window[0]) / 4
    else:
        values = channel.ravel()[:: (channel.size // _STATISTICS_SAMPLES) | 1].astype(np.float64)
        # A blank surround would make the statistics depend on the field of view.
        content = values[values > values.min()]
        if 0.02 * len(values) < len(content) < 0.9 * len(values) and content.std() > 0.1 * values.std():
            values = content
        mean, deviation = float(values.mean()), float(values.std()) or 1.0
    channel -= mean
    channel /= deviation
    np.clip(channel, -MAX_DEVIATIONS, MAX_DEVIATIONS, out=channel)
