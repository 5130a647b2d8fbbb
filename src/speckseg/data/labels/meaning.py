"""What mask values mean: from a mask to classes, and back."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from speckseg.core.arrays import Array
from speckseg.core.chunks import chunks
from speckseg.data.masks.colours import COLOUR_FLAG
from speckseg.data.masks.values import Mask, value_text, values_text
from speckseg.data.names import folded

IGNORED = 255
"""In a class map, the voxels that count neither as background nor as a class."""
MAX_CLASSES = 128


class LabelClass(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    values: tuple[int, ...] = Field(min_length=1)
    segments: tuple[str, ...] = ()
    """In masks of named segments, the names that count as this class, folded. Without any, the values count."""


class Labels(BaseModel):
    """Maps mask values to a class map (0 background, classes from 1, IGNORED) and back."""

    model_config = ConfigDict(frozen=True)

    classes: tuple[LabelClass, ...] = Field(min_length=1)
    ignored: tuple[int, ...] = ()
    rule: Literal["values", "two-valued", "shades"] = "values"
    """'two-valued' takes whatever is not 0 as the one class, and in a graded mask the upper half of its range.
    'shades' takes the upper half of `full_scale` in every mask, as suits probability maps."""
    full_scale: float = 1
    """The top of the range of graded masks."""
    ignored_segments: tuple[str, ...] = ()
    may_overlap: bool = False
    """Whether the smaller of two overlapping segments wins. Otherwise they are refused."""
    background_segments: tuple[str, ...] = ()
    """The names, folded, that a mask without any class may hold and still count as healthy."""

    def segment_class(self, name: str, number: int) -> int:
        """A segment's value in a class map."""
        by_name = any(entry.segments for entry in self.classes)
        for position, entry in enumerate(self.classes, 1):
            if by_name and folded(name) in entry.segments:
                return position
            if not by_name and (number in entry.values or self.rule != "values"):
                return position
        is_ignored = folded(name) in self.ignored_segments if by_name else number in self.ignored
        return IGNORED if is_ignored else 0

    def threshold(self, level: float) -> float:
        """The value above which a graded mask is lesion. `level` is that mask's full value."""
        if 0 < level < 1:
            return 0.5
        is_drawn = self.rule == "two-valued" and level >= min(self.full_scale, 255) / 8
        return (level if is_drawn else self.full_scale) / 2

    def class_map(self, mask: Mask) -> Array:
        """The upright (depth, height, width) class map of a mask."""
        array = np.ascontiguousarray(mask.image.upright()[0])
        top = max(mask.values, default=0)
        if self.rule == "values":
            numbers = {value: number for number, entry in enumerate(self.classes, 1) for value in entry.values}
        elif mask.graded or self.rule == "shades":
            is_fractional = array.dtype.kind == "f" and top <= 1
            threshold = 0.5 if is_fractional else self.threshold(mask.level or 0)
            if array.dtype == np.uint8:
                threshold = min(threshold, 127.5)
            return np.asarray(array > threshold).view(np.uint8)
        else:
            numbers = {int(value): 1 for value in mask.values if value > 127 or not mask.stained}
        numbers |= dict.fromkeys(self.ignored, IGNORED)
        table = np.array([numbers.get(int(value), 0) for value in mask.values], np.uint8)
        if (table == 1).all():
            return np.asarray(array != 0).view(np.uint8)
        classes = np.zeros(array.shape, np.uint8)
        for values, found in zip(chunks(array.ravel()), chunks(classes.ravel()), strict=True):
            foreground = values != 0
            found[foreground] = table[np.searchsorted(mask.values, values[foreground])]
        return classes

    def mask_values(self, classes: Array) -> Array:
        """A class map as mask values: each class's first value. Colours add an axis for red, green and blue."""
        values = np.array([0, *(entry.values[0] for entry in self.classes)])
        if values.max() < COLOUR_FLAG:
            table = values.astype(np.min_scalar_type(values.max()))
            return np.asarray(classes * table[1] if len(table) == 2 else table[classes])
        colours = np.where(values[:, None] >= COLOUR_FLAG, values[:, None] >> np.array([16, 8, 0]), values[:, None])
        return np.asarray((colours & 255).astype(np.uint8)[classes])

    def as_specs(self) -> list[str]:
        """The classes as --label takes them."""
        return [f"{entry.name}={','.join(map(value_text, entry.values))}" for entry in self.classes]

    def describe(self) -> str:
        if any(entry.segments for entry in self.classes):
            parts = [f"'{c.name}' (written as {c.values[0]}) is {', '.join(c.segments)}" for c in self.classes]
            if self.ignored_segments:
                parts.append(f"{', '.join(self.ignored_segments)} is ignored")
            overlap = " Where they overlap, the smaller wins." if self.may_overlap and len(self.classes) > 1 else ""
            return f"Segments: {'; '.join(parts)}; the rest is background.{overlap}"
        if self.rule != "values":
            soft = f" (above {self.full_scale / 2:g} where edges are soft or noisy)" if self.full_scale > 1 else ""
            written = value_text(self.classes[0].values[0])
            ignored = f" Voxels of {values_text(self.ignored)} are ignored." if self.ignored else ""
            return f"One class, '{self.classes[0].name}': whatever is not 0{soft}. It is written as {written}.{ignored}"
        parts = [f"'{entry.name}' is {values_text(entry.values)}" for entry in self.classes]
        if self.ignored:
            parts.append(f"{values_text(self.ignored)} is ignored")
        return f"Mask values: {'; '.join(parts)}; the rest is background."
