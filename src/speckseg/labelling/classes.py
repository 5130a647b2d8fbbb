"""A project's classes: what the masks' values mean, with a colour for each."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, StringConstraints

from speckseg.core.errors import InputError
from speckseg.data.labels.meaning import MAX_CLASSES, LabelClass, Labels
from speckseg.data.names import folded
from speckseg.io.files import RASTER_EXTENSIONS, extension

type Colour = Annotated[str, StringConstraints(pattern=r"^#[0-9a-f]{6}$")]

_COLOURS = ("#2ee6a8", "#4db8ff", "#ff8a5c", "#c6f25c", "#b79bff", "#ff6b81", "#5cf2f2", "#f2d9a6")
_WHITE = 255
_GREYS = (128, 192, 64, 160, 96, 224)
_RESERVED_NAMES = ("background", "ignore")


class Classes(BaseModel):
    """A class keeps its number for good, since stored marks refer to it."""

    model_config = ConfigDict(frozen=True)

    labels: Labels
    colours: dict[int, Colour] = {}
    """By class number, where the person has chosen one."""

    @classmethod
    def first(cls, image: Path) -> Self:
        """For data without masks. A picture's mask is white, so that any viewer shows it."""
        value = _WHITE if extension(image) in RASTER_EXTENSIONS else 1
        return cls(labels=Labels(classes=(LabelClass(name="lesion", values=(value,)),)))

    @property
    def count(self) -> int:
        return len(self.labels.classes)

    @property
    def names_by_value(self) -> dict[int, str]:
        return {entry.values[0]: entry.name for entry in self.labels.classes}

    def colour(self, number: int) -> str:
        return self.colours.get(number, _COLOURS[(number - 1) % len(_COLOURS)])

    def with_class(self, number: int, name: str, colour: str | None = None) -> Self:
        """Change a class or, with the number after the last, add one."""
        entries = list(self.labels.classes)
        if not 1 <= number <= min(self.count + 1, MAX_CLASSES):
            raise InputError(f"There is no class {number}.")
        others = {folded(entry.name) for position, entry in enumerate(entries, 1) if position != number}
        if folded(name) in (*others, *_RESERVED_NAMES):
            raise InputError(f"The name '{name}' is taken. Choose another.")
        if number > self.count:
            changed = self._with_further(LabelClass(name=name, values=(self._free_value(),)))
        elif entries[number - 1].segments and name != entries[number - 1].name:
            raise InputError("This class is named by the segments of the data's masks, and keeps that name.")
        else:
            entries[number - 1] = entries[number - 1].model_copy(update={"name": name})
            changed = self._with(entries)
        return changed.model_copy(update={"colours": self.colours | {number: colour}}) if colour else changed

    def reading(self, found: Labels) -> Self:
        """The same classes, and any new ones, read as the data's masks now are."""
        entries = list(self.labels.classes)
        for entry in found.classes:
            alike = [index for index, known in enumerate(entries) if _is_same(known, entry)]
            if alike or (found.rule != "values" and len(entries) == 1):
                index = alike[0] if alike else 0
                entries[index] = entry.model_copy(update={"name": entries[index].name})
            else:
                entries.append(entry)
        labels = found.model_copy(update={"classes": tuple(entries), "rule": "values" if entries[1:] else found.rule})
        return self.model_copy(update={"labels": labels})

    def covering(self, model: Labels) -> tuple[Self, tuple[int, ...]]:
        """With a class for each of a model's, and the numbers of those."""
        are_both_named = self.labels.classes[0].segments and model.classes[0].segments
        if self.count == len(model.classes) == 1 and not are_both_named:
            return self, (1,)
        classes, numbers = self, []
        for entry in model.classes:
            known = list(enumerate(classes.labels.classes, 1))
            alike = [number for number, other in known if folded(other.name) == folded(entry.name)]
            alike += [
                number for number, other in known if _is_same(other, entry) and (other.segments or not entry.segments)
            ]
            if not alike:
                classes = classes._with_further(entry.model_copy(update={"values": (classes._free_value(),)}))
            numbers.append(alike[0] if alike else classes.count)
        return classes, tuple(numbers)

    def _with_further(self, entry: LabelClass) -> Self:
        if self.labels.full_scale > 1:
            raise InputError(
                "The data's masks have soft edges or noise, so they hold one class. Save them as sharp PNG files first."
            )
        return self._with([*self.labels.classes, entry])

    def _with(self, entries: Sequence[LabelClass]) -> Self:
        rule = "values" if len(entries) > 1 else self.labels.rule
        labels = self.labels.model_copy(update={"classes": tuple(entries), "rule": rule})
        return self.model_copy(update={"labels": labels})

    def _free_value(self) -> int:
        """Beside 255, a 1 would be read as another spelling of the same class."""
        used = {*self.labels.ignored, *(value for entry in self.labels.classes for value in entry.values)}
        choices = itertools.chain(_GREYS if _WHITE in used else (), itertools.count(2))
        return next(value for value in choices if value not in used)


def _is_same(first: LabelClass, second: LabelClass) -> bool:
    if first.segments and second.segments:
        return not set(first.segments).isdisjoint(second.segments)
    return not set(first.values).isdisjoint(second.values)
