"""Tell an image's tissue from what surrounds it: padding, air and the black frame of a camera.

Cropping and standardising follow the tissue alone, so the field of view and its noise do not change a prediction.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import cv2
import numpy as np

from speckseg.config.preprocessing import Surround
from speckseg.core.arrays import Array
from speckseg.core.boxes import Box, box_shape, whole_box
from speckseg.core.image import Image

type Channels = Sequence[Array]
"""Upright (depth, height, width) arrays of finite values."""

DARK_SHARE = 0.2
AIR_HU = -900
SOLID_SIDE_PX = 4
_GAS_BELOW_HU = -500
_GAS_SHARE = 0.02
_BLANK_FACE_SHARE = 0.98
_BLANK_RIM_SHARE = 0.4
_NOISE_RATIO = 1.5
_CHANCE_SIGNAL_SHARE = 0.25
_WHITE_RATIO = 0.8
_SIGNED_SHARE = 0.1
_SAMPLES = 20_000
_MOST_SAMPLES = 250_000
_FACE_SAMPLES = 1000
_FEWEST_SAMPLES = 16
_SQUARE = np.ones((SOLID_SIDE_PX, SOLID_SIDE_PX), np.uint8)

type _TissueTest = Callable[[Channels], Array]


@dataclass(frozen=True, eq=False)
class Tissue:
    box: Box
    share: float
    """Of the box."""
    values: Array
    """(channels, samples)."""

    @property
    def voxels(self) -> float:
        return self.share * math.prod(box_shape(self.box))

    @cached_property
    def levels(self) -> list[tuple[float, float]]:
        """Each channel's centre and deviation."""
        return [_centre_and_deviation(np.sort(values)) for values in self.values]


def finite(channel: Array) -> Array:
    """NaN and infinity become the lowest value."""
    if channel.dtype.kind != "f" or (known := np.isfinite(channel)).all():
        return channel
    return np.where(known, channel, channel[known].min() if known.any() else 0)


def finite_channels(image: Image) -> list[Array]:
    """Upright. A picture's colours are interleaved, and every later step is faster on separate planes."""
    if image.affine is None and image.channels == 3 and image.array.dtype == np.uint8:
        return [plane[None] for plane in cv2.split(image.array)]
    return [finite(channel) for channel in image.upright()]


def find_tissue(channels: Channels, surround: Surround, crop: bool) -> Tissue:
    """Without `crop`, the box is the whole image."""
    box = whole_box(channels[0].shape)
    if crop and surround != "none":
        box = _without_padding(channels)
    if crop and surround == "dark":
        box = _without_darkness(channels, box)
    return _tissue_in(channels, box, surround)


def cropped_tissues(channels: Channels) -> dict[Surround, Tissue]:
    """What `find_tissue` finds when it crops, for each kind of surround. The padding is sought once."""
    unpadded = _without_padding(channels)
    return {
        "dark": _tissue_in(channels, _without_darkness(channels, unpadded), "dark"),
        "blank": _tissue_in(channels, unpadded, "blank"),
    }


def _without_darkness(channels: Channels, box: Box) -> Box:
    inside = _cropped(channels, box)
    # A rough threshold could move the box by a voxel, and all tiles with it.
    count = min(max(_SAMPLES, inside[0].size // 16), _MOST_SAMPLES)
    return _nested(box, _solid_box(inside, _Brightness(inside, _sample(inside, count), _rim(inside))))


def _tissue_in(channels: Channels, box: Box, surround: Surround) -> Tissue:
    inside = _cropped(channels, box)
    sample = _sample(inside, _SAMPLES)
    values = sample[:, 1]
    is_tissue = np.ones(values.shape[1], bool)
    if surround != "none":
        rim = _rim(inside)
        is_tissue = differs_from(values, _blank_corners(rim))
    if surround == "dark":
        brightness = _Brightness(inside, sample, rim)
        bright_neighbours = brightness(list(sample)).sum(axis=0)
        # Noise may reach the threshold in one voxel, but hardly in three. Signed tissue passes through 0.
        is_tissue &= bright_neighbours >= (2 if brightness.is_signed else 3)
    if is_tissue.sum() >= _FEWEST_SAMPLES:
        values = values.compress(is_tissue, axis=1)
    return Tissue(box, float(is_tissue.mean()), values)


def _centre_and_deviation(ascending: Array) -> tuple[float, float]:
    """The mean of the middle half, and the standard deviation without the outliers."""
    count = len(ascending)
    centre = float(ascending[count // 4 : count - count // 4].mean(dtype=np.float64))
    spread = ascending[count - 1 - count // 10] - ascending[count // 10]
    offsets = ascending - ascending[count // 2]
    if spread > 0:
        return centre, float(offsets[np.abs(offsets) <= 2 * spread].std(dtype=np.float64))
    # The tissue has one value, so whatever differs from it sets the scale.
    steps = np.abs(offsets[offsets != 0])
    return centre, float(np.median(steps)) / 4 if len(steps) else 1.0


def _without_padding(channels: Channels) -> Box:
    """Padding has one value over a whole face of the image. It may lie within other padding."""
    box = whole_box(channels[0].shape)
    blanks: set[tuple[float, ...]] = set()
    while True:
        inside = _cropped(channels, box)
        found = {blank for face in _faces(inside) for blank in _usual_value(face, _BLANK_FACE_SHARE)}
        if found <= blanks:
            return box
        blanks |= found
        box = _nested(box, _solid_box(inside, partial(differs_from, blanks=list(blanks))))


def _blank_corners(rim: Array) -> list[tuple[float, ...]]:
    """The value, if any, that fills the corners which round tissue leaves in its box."""
    return _usual_value(rim, _BLANK_RIM_SHARE)


class _Brightness:
    """Tissue lies well away from no signal, which is 0, air in a CT, or the negative floor of a standardised scan."""

    def __init__(self, channels: Channels, sample: Array, rim: Array) -> None:
        self._holds_gas = ((sample[:, 1] < _GAS_BELOW_HU).mean(axis=1) > _GAS_SHARE).tolist()
        self._floors = np.minimum(np.median(rim, axis=1), 0).tolist()
        sample = sample.compress(differs_from(sample[:, 1], _blank_corners(rim)), axis=2)
        levels, signs = zip(*map(_tissue_level, sample, self._floors, strict=True), strict=True)
        self._reaches = [DARK_SHARE * level for level in levels]
        if len(channels) == 3 and len(channels[0]) == 1:  # Colours share a scale, and a dim one is hardly above black.
            self._reaches = [max(self._reaches)] * 3
        self.is_signed = any(signs) and not any(self._holds_gas)

    def __call__(self, parts: Channels) -> Array:
        bright = np.zeros(parts[0].shape, bool)
        for part, is_ct, floor, reach in zip(parts, self._holds_gas, self._floors, self._reaches, strict=True):
            if is_ct:
                bright |= part > AIR_HU
            elif part.dtype.kind in "ub":
                bright |= part > int(reach)
            else:
                bright |= (part > floor + reach) | (part < floor - reach)
        return bright


def _tissue_level(sample: Array, floor: float) -> tuple[float, bool]:
    """From (3 neighbours, samples): how far the tissue lies from the floor, and whether on both sides as in a Z map."""
    if not sample.size:
        return 0.0, False
    magnitudes = np.abs(sample - floor)
    least, most = magnitudes.min(axis=0), magnitudes.max(axis=0)
    ascending = np.sort(least)
    # Noise is no signal, as its neighbours differ by more than they hold, and a small hot spot adds little.
    is_signal = most < _NOISE_RATIO * least
    if is_signal.mean() < _CHANCE_SIGNAL_SHARE and _is_mostly_noise(sample):  # Some of it passes by chance.
        is_signal &= least > 2 * np.median(most)
    signal = np.minimum(least, ascending[int(0.999 * len(least))]) * is_signal
    is_signed = bool(signal @ (sample[1] < floor) > _SIGNED_SHARE * signal.sum())
    signal.sort()
    running = signal.cumsum(dtype=np.float64)
    level = float(signal[np.searchsorted(running, running[-1] / 2)])
    previous = math.inf
    # From the middle of the signal to the median of the voxels that are not dark beside that median.
    while level != previous and not is_signed:
        first_bright = int(np.searchsorted(ascending, np.float32(DARK_SHARE * level)))
        previous = level
        level = float(ascending[(first_bright + len(ascending)) // 2])
    return level, is_signed


def _is_mostly_noise(sample: Array) -> bool:
    """Whether neighbours differ about as much as voxels that lie far apart."""
    far = np.roll(sample[1], len(sample[1]) // 3)
    return bool(np.median(np.abs(sample[0] - sample[1])) > _WHITE_RATIO * np.median(np.abs(sample[0] - far)))


def _solid_box(channels: Channels, is_tissue: _TissueTest) -> Box:
    """Around every solid square of tissue, which strays and noise do not form. The whole, if there is none."""
    corners = []
    for depth in range(len(channels[0])):
        plane = np.ascontiguousarray(is_tissue([channel[depth] for channel in channels])).view(np.uint8)
        left, top, width, height = cv2.boundingRect(cv2.erode(plane, _SQUARE, anchor=(0, 0), borderValue=(0,)))
        if width:
            corners.append((depth, top, left))
            corners.append((depth + 1, top + height + SOLID_SIDE_PX - 1, left + width + SOLID_SIDE_PX - 1))
    if not corners:
        return whole_box(channels[0].shape)
    return tuple(map(slice, np.min(corners, axis=0).tolist(), np.max(corners, axis=0).tolist(), strict=True))


def _sample(channels: Channels, count: int) -> Array:
    """(channels, 3, samples): an even lattice, between its diagonal neighbours within the slices."""
    depth, height, width = channels[0].shape
    step = math.ceil((depth * height * width / count) ** (1 / 3 if depth > 1 else 1 / 2))
    depths = slice((depth - 1) % step // 2, None, step)

    def along(side: int, shift: int) -> slice:
        return slice(shift, side - 2 + shift, step) if side > 2 else slice(None)

    lattices = [(depths, along(height, shift), along(width, shift)) for shift in range(3)]
    return np.array([[channel[lattice].ravel() for lattice in lattices] for channel in channels], np.float32)


def _faces(channels: Channels) -> Iterator[Array]:
    """(channels, samples) of each outer face."""
    for axis, side in enumerate(channels[0].shape):
        if side == 1 and axis != 2:
            continue
        for end in (0, -1):
            index = (*[slice(None)] * axis, end)
            faces = [channel[index] for channel in channels]
            step = math.ceil(math.sqrt(faces[0].size / _FACE_SAMPLES))
            yield np.array([face[::step, ::step].ravel() for face in faces], np.float32)


def _rim(channels: Channels) -> Array:
    return np.concatenate(list(_faces(channels)), axis=1)


def _usual_value(values: Array, least_share: float) -> list[tuple[float, ...]]:
    """Of (channels, samples), the median alone if that share has it. Otherwise nothing."""
    median = np.partition(values, values.shape[1] // 2, axis=1)[:, values.shape[1] // 2]
    share = (values == median[:, None]).all(axis=0).mean()
    return [tuple(median.tolist())] if share >= least_share else []


def differs_from(parts: Channels | Array, blanks: Sequence[tuple[float, ...]]) -> Array:
    differs = np.ones(parts[0].shape, bool)
    for blank in blanks:
        unequal = [part != part.dtype.type(value) for part, value in zip(parts, blank, strict=True)]
        differs &= np.logical_or.reduce(unequal)
    return differs


def _cropped(channels: Channels, box: Box) -> Channels:
    return [channel[box] for channel in channels]


def _nested(outer: Box, inner: Box) -> Box:
    sides = zip(outer, inner, strict=True)
    return tuple(slice(side.start + part.start, side.start + part.stop) for side, part in sides)
