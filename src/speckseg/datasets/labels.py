"""What mask values mean, decided once for a data set."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from speckseg.datasets.masks import COLOUR_FLAG, Mask, read_mask, value_text
from speckseg.errors import InputError
from speckseg.image import Array
from speckseg.parallel import successes
from speckseg.progress import track

IGNORED = 255
"""In a class map, the voxels that count neither as background nor as a class."""
MAX_CLASSES = 128
_FULL_SCALES = {1, 255, 65535}

LabelSpecs = str | int | Iterable[str | int] | None


class LabelClass(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    values: tuple[int, ...] = Field(min_length=1)


class Labels(BaseModel):
    """Maps mask values to a class map (0 background, classes from 1, IGNORED) and back."""

    model_config = ConfigDict(frozen=True)

    classes: tuple[LabelClass, ...] = Field(min_length=1)
    ignored: tuple[int, ...] = ()
    rule: Literal["values", "two-valued"] = "values"
    """'two-valued' takes whatever is not 0 as the one class, and the upper half of the range in a graded mask."""
    full_scale: float = 1
    """The top of the range of graded masks."""

    def class_map(self, mask: Mask) -> Array:
        """The upright (depth, height, width) class map of a mask."""
        array = mask.image.upright()[0]
        if self.rule == "two-valued":
            top = 1 if max(mask.values, default=0) <= 1 and array.dtype.kind == "f" else self.full_scale
            top = min(top, 255) if array.dtype == np.uint8 else top
            return np.ascontiguousarray(array > (top / 2 if mask.graded or mask.stained else 0)).view(np.uint8)
        numbers = {value: number for number, entry in enumerate(self.classes, 1) for value in entry.values}
        numbers |= dict.fromkeys(self.ignored, IGNORED)
        classes = np.zeros(array.shape, np.uint8)
        foreground = array != 0
        table = np.array([numbers.get(int(value), 0) for value in mask.values], np.uint8)
        classes[foreground] = table[np.searchsorted(mask.values, array[foreground])]
        return classes

    def mask_values(self, classes: Array) -> Array:
        """A class map as mask values: each class's first value. Colours add an axis for red, green and blue."""
        values = np.array([0, *(entry.values[0] for entry in self.classes)])
        if values.max() < COLOUR_FLAG:
            return np.asarray(values.astype(np.min_scalar_type(values.max()))[classes])
        colours = np.where(values[:, None] >= COLOUR_FLAG, values[:, None] >> np.array([16, 8, 0]), values[:, None])
        return np.asarray((colours & 255).astype(np.uint8)[classes])

    def as_specs(self) -> list[str]:
        """The classes as --label takes them."""
        return [f"{entry.name}={','.join(map(value_text, entry.values))}" for entry in self.classes]

    def describe(self) -> str:
        if self.rule == "two-valued":
            soft = f" (above {self.full_scale / 2:g} where edges are soft or noisy)" if self.full_scale > 1 else ""
            written = value_text(self.classes[0].values[0])
            return f"One class, '{self.classes[0].name}': whatever is not 0{soft}. It is written as {written}."
        parts = [f"'{entry.name}' is {_values_text(entry.values)}" for entry in self.classes]
        parts += [f"{_values_text(self.ignored)} is ignored"] if self.ignored else []
        return f"Mask values: {'; '.join(parts)}; the rest is background."


@dataclass
class ValueSurvey:
    """The values in a set of masks."""

    files_with_value: Counter[float] = field(default_factory=Counter)
    top_shade: float | None = None
    """The highest value of any mask that is graded or stained."""
    graded_example: Path | None = None
    many_valued_example: Path | None = None

    def add(self, mask: Mask) -> None:
        if mask.graded or mask.stained:
            self.top_shade = max([self.top_shade or 0, *mask.values])
        if mask.graded:
            self.graded_example = self.graded_example or mask.path
            return
        self.files_with_value.update(mask.values)
        near_top = (
            all(value > 0.8 * mask.values[-1] > 200 for value in mask.values) and max(mask.values, default=0) < 256
        )
        if len(mask.values) > 1 and not (mask.stained or near_top):
            self.many_valued_example = self.many_valued_example or mask.path

    @property
    def is_two_valued(self) -> bool:
        """Whether each mask only parts a foreground from 0, be it as 1, as 255 or in shades."""
        if self.many_valued_example:
            return False
        values = set(self.files_with_value)
        return self.top_shade is not None or len(values) <= 1 or values <= _FULL_SCALES

    def two_valued_labels(self, name: str) -> Labels:
        if self.top_shade is None:
            full_scale, usual = 1.0, (self.files_with_value.most_common(1) or [(1, 0)])[0][0]
        else:
            # A top that is neither near 255 nor mere noise is a colour turned grey, such as red's 76.
            is_8_bit = 1 < self.top_shade < 32 or 128 <= self.top_shade <= 255
            usual = full_scale = 255 if is_8_bit else max(1, self.top_shade)
        classes = (LabelClass(name=name, values=(round(usual),)),)
        return Labels(classes=classes, rule="two-valued", full_scale=full_scale)


def survey_masks(paths: Sequence[Path], problems: list[str]) -> ValueSurvey:
    survey = ValueSurvey()
    for _, mask in successes(read_mask, track(paths, "Reading masks"), problems):
        survey.add(mask)
    return survey


def decide_labels(survey: ValueSurvey, wanted: LabelSpecs, ignore: LabelSpecs, names: Mapping[int, str]) -> Labels:
    """The meaning of a data set's masks, from the values that they hold and from --label and --ignore-label."""
    classes = [_parse_class(spec, names) for spec in _listed(wanted)]
    ignored = {value for spec in _listed(ignore) for value in _parse_values(spec)}
    ignored |= {value for value, name in names.items() if name == "ignore"}
    present = {int(value) for value in survey.files_with_value}
    if survey.graded_example and survey.many_valued_example:
        raise InputError(
            f"{survey.graded_example} has soft edges or noise, while {survey.many_valued_example} holds several "
            "labels, so their values have no one meaning. Save every mask with sharp edges, as PNG or as a volume."
        )
    given = [value for entry in classes for value in entry.values]
    if survey.is_two_valued and not ignored & present:
        only_name = classes[0].name if classes else names.get(min(present, default=1), "lesion")
        labels = survey.two_valued_labels(only_name)
        present |= set(labels.classes[0].values) if survey.top_shade else set()
        if not classes or (len(classes) == 1 and present & set(given)):
            return labels
    if survey.graded_example:
        raise InputError(
            f"{survey.graded_example} has soft edges or noise, so the masks hold one class and no single values to "
            "pick. Leave out --label and --ignore-label."
        )
    if not classes:
        values = sorted(present - ignored) or [1]
        if len(values) > MAX_CLASSES:
            raise InputError(
                f"The masks hold {len(values)} values, and {MAX_CLASSES} classes are the limit. If the values number "
                f"the lesions, join them with --label lesion={values[0]}-{values[-1]}."
            )
        classes = [LabelClass(name=names.get(value, value_text(value)), values=(value,)) for value in values]
    elif present and not present & set(given):
        raise InputError(f"--label asks for {_values_text(given)}, but the masks hold {_values_text(sorted(present))}.")
    if twice := [value for value, uses in Counter([*given, *ignored]).items() if uses > 1]:
        raise InputError(f"Classes may not overlap, but {_values_text(twice)} is given twice. Give each value once.")
    if len({entry.name for entry in classes}) < len(classes):
        raise InputError("Two classes have one name. Join them (--label core=1,4) or rename one.")
    return Labels(classes=tuple(classes), ignored=tuple(sorted(ignored)))


def _listed(specs: LabelSpecs) -> list[str]:
    return [str(spec) for spec in ([specs] if isinstance(specs, str | int) else specs or ())]


def _parse_class(spec: str, names: Mapping[int, str]) -> LabelClass:
    name, _, values_text = spec.rpartition("=")
    by_name = [value for value, known in names.items() if known.casefold() == values_text.casefold()]
    values = by_name or _parse_values(values_text)
    default_name = names.get(values[0], values_text) if len(values) == 1 else values_text
    return LabelClass(name=name.strip() or default_name, values=tuple(values))


def _parse_values(text: str) -> list[int]:
    values: list[int] = []
    for part in text.replace(" ", "").split(","):
        if re.fullmatch(r"#[0-9a-fA-F]{6}", part):
            is_grey = part[1:] == 3 * part[1:3]
            values.append(int(part[1:3], 16) if is_grey else COLOUR_FLAG + int(part[1:], 16))
        elif (span := re.fullmatch(r"([1-9]\d{0,4})(?:-(\d{1,5}))?", part)) and int(span[2] or span[1]) >= int(span[1]):
            values += range(int(span[1]), int(span[2] or span[1]) + 1)
        else:
            raise InputError(f"'{text}' is no label. Give values above 0, as in 1, core=1,4, all=1-20 or #ff0000.")
    return values


def _values_text(values: Sequence[int]) -> str:
    shown = ", ".join(map(value_text, values[:12]))
    return f"{shown} ... {value_text(values[-1])}" if len(values) > 12 else shown
