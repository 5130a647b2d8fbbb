"""The best single threshold: the floor that a model must beat."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from speckseg.config.preprocessing import Surround
from speckseg.core.arrays import Array
from speckseg.core.image import Image
from speckseg.data.audit.dataset import Audit
from speckseg.data.audit.markable import Markable
from speckseg.data.audit.threshold_fit import fit_level, raw, standardised
from speckseg.preprocessing.tissue import cropped_tissues, finite

_COLOURS = ("red", "green", "blue")


@dataclass(frozen=True)
class Threshold:
    channel: int
    is_above: bool
    level: float
    is_standardised: bool
    """Whether the level counts standard deviations from the centre of each case's tissue."""
    training_dice: float
    """Estimated from the sketches."""


@dataclass(frozen=True)
class BestThreshold:
    thresholds: tuple[Threshold | None, ...]
    """For each class. None for one that no training case holds."""
    channel_names: tuple[str, ...]
    surround: Surround

    def mask(self, image: Image) -> Image:
        """The class map on the image's grid: 0, or a class's number from 1. Of two classes, the smaller wins."""
        classes = np.zeros(image.grid.shape, np.uint8)
        numbered = enumerate(self.class_masks(image), 1)
        for number, marked in sorted(numbered, key=lambda entry: -np.count_nonzero(entry[1])):
            classes[marked] = number
        return image.like(classes)

    def class_masks(self, image: Image) -> Iterator[Array]:
        """For each class, the upright boolean array of what its threshold marks."""
        channels = [finite(channel) for channel in image.upright()]
        tissues = cropped_tissues(channels)
        markable = Markable.of(channels, tissues)
        inside = [channel[markable.box] for channel in channels]
        is_markable = markable.among(inside)
        for threshold in self.thresholds:
            marked = np.zeros(image.grid.shape, bool)
            if threshold:
                index = min(threshold.channel, len(channels) - 1)  # Grey and colour images mix.
                origin, unit = tissues[self.surround].levels[index] if threshold.is_standardised else (0.0, 1.0)
                passes = np.greater if threshold.is_above else np.less
                marked[markable.box] = passes(inside[index], origin + unit * threshold.level) & is_markable
            yield marked

    def describe(self, class_index: int) -> str:
        """The rule in words, such as 'values below -2.03'."""
        threshold = self.thresholds[class_index]
        if threshold is None:
            return "nothing"
        values = f"{self.channel_names[threshold.channel]} values" if len(self.channel_names) > 1 else "values"
        direction = "above" if threshold.is_above else "below"
        if not threshold.is_standardised:
            return f"{values} {direction} {threshold.level:.4g}"
        sign = "minus" if threshold.level < 0 else "plus"
        return f"{values} {direction} the tissue's centre {sign} {abs(threshold.level):.2f} standard deviations"


def fit_best_threshold(audit: Audit) -> BestThreshold:
    """For each class the channel, direction, scale and level with the best mean Dice on the training cases."""
    data = audit.fingerprint
    scalings = {True: standardised(data.tissue_surround), False: raw}

    def candidates(number: int) -> Iterator[Threshold]:
        for channel in range(data.channels):
            for is_standardised, scaling in scalings.items():
                if fit := fit_level(data.sketches, number, channel, scaling):
                    yield Threshold(channel, fit.is_above, fit.level, is_standardised, fit.dice)

    thresholds = tuple(
        max(candidates(number), key=lambda threshold: threshold.training_dice, default=None)
        for number in data.class_numbers
    )
    return BestThreshold(thresholds, tuple(_channel_names(audit)), data.tissue_surround)


def _channel_names(audit: Audit) -> Sequence[str]:
    count = audit.fingerprint.channels
    if len(audit.channels) == count:
        return audit.channels
    if audit.fingerprint.dims == 2 and count == len(_COLOURS) and len(audit.channels) == 1:
        return _COLOURS
    return [f"channel {index}" for index in range(count)]
