"""How a channel's training images were acquired: numbers, and words from fixed lists, so that no patient shows."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict

from speckseg.core.errors import InputError
from speckseg.data.cases import Case
from speckseg.data.series.weighting import (
    Weighting,
    component_of,
    has_contrast_agent,
    is_derived,
    may_be_same,
    spaced,
    weighting_of,
)
from speckseg.io.acquisition import Acquisition, read_side_file
from speckseg.io.files import is_dicom, stem

type Span = tuple[float, float] | None

_MODALITIES = ("CT", "MR", "PT", "NM", "US", "CR", "DX", "MG", "XA", "OPT")
_TIMINGS = ("repetition_ms", "echo_ms", "inversion_ms", "flip_degrees")
_NUMBERS = (*_TIMINGS, "b_value", "thickness_mm")
_NEAR_TIMING = 1.15
_NEAR_THICKNESS = 1.3
_CASES_READ = 16  # Each costs a pass over its series' headers.


class Protocol(BaseModel):
    """Whatever is empty or None is unknown."""

    model_config = ConfigDict(frozen=True)

    modalities: tuple[str, ...] = ()
    weightings: tuple[Weighting, ...] = ()
    components: tuple[str, ...] = ()
    planes: tuple[str, ...] = ()
    has_contrast_agent: bool | None = None
    is_derived: bool | None = None
    repetition_ms: Span = None
    echo_ms: Span = None
    inversion_ms: Span = None
    flip_degrees: Span = None
    b_value: Span = None
    thickness_mm: Span = None

    @classmethod
    def of(cls, channel: str, acquisitions: Sequence[Acquisition] = ()) -> Self:
        """Headers count first, then the channel's name, and then the files' names if all agree."""
        headers = [one for one in acquisitions if one.modality]
        by_channel = [Acquisition(channel)]
        telling = next(filter(None, (_telling(found) for found in (headers, by_channel, acquisitions))), [])
        weightings = _distinct(map(weighting_of, telling))
        modalities = _distinct(one.modality for one in headers if one.modality in _MODALITIES)
        if not modalities and (weightings or spaced(channel) in ("pet", "pt", "suv")):
            modalities = ("MR",) if weightings else ("PT",)
        return cls(
            modalities=modalities,
            weightings=weightings,
            components=_distinct(map(component_of, headers)),
            planes=_distinct(one.plane for one in headers),
            has_contrast_agent=_agreed(map(has_contrast_agent, telling or headers)),
            is_derived=_agreed(map(is_derived, headers)),
            **{name: _span([getattr(one, name) for one in headers]) for name in _NUMBERS},
        )

    def __str__(self) -> str:
        return " or ".join(self.weightings or self.modalities)

    def objection(self, acquisition: Acquisition) -> str | None:
        """What the series is instead, if it says that it is another kind of image."""
        if self.modalities and acquisition.modality in _MODALITIES and not self._has_modality(acquisition):
            return f"{acquisition.modality}, and the model takes {self}"
        weighting = weighting_of(acquisition)
        if weighting and self.weightings and not any(may_be_same(weighting, own) for own in self.weightings):
            return f"{weighting}, and the model takes {self}"
        return None

    def is_stated_by(self, acquisition: Acquisition) -> bool:
        """Whether the series says that it is this kind of image."""
        if self.weightings or acquisition.modality in ("MR", ""):
            return weighting_of(acquisition) in self.weightings
        return self._has_modality(acquisition)

    def has_timing_of(self, acquisition: Acquisition) -> bool:
        known = [name for name in (*_TIMINGS, "b_value") if getattr(self, name)]
        is_near = (_is_near(getattr(acquisition, name), getattr(self, name), _NEAR_TIMING) for name in known)
        return bool(known) and all(is_near)

    def has_thickness_of(self, acquisition: Acquisition) -> bool:
        return _is_near(acquisition.thickness_mm, self.thickness_mm, _NEAR_THICKNESS)

    def _has_modality(self, acquisition: Acquisition) -> bool:
        radiographs = {"CR", "DX"}
        return not (radiographs if acquisition.modality in radiographs else {acquisition.modality}).isdisjoint(
            self.modalities
        )


def protocols_of(cases: Sequence[Case]) -> tuple[Protocol, ...]:
    """One for each channel of these training cases."""
    sampled = cases[:: 1 + (len(cases) - 1) // _CASES_READ]
    return tuple(
        Protocol.of(channel, [_read_acquisition(case.images[channel]) for case in sampled])
        for channel in cases[0].images
    )


def _read_acquisition(path: Path) -> Acquisition:
    if not is_dicom(path):
        return read_side_file(path) or Acquisition(stem(path))
    from speckseg.io.dicom.description import describe  # pydicom loads only where there is DICOM.
    from speckseg.io.dicom.series import headers_behind

    try:
        return describe(headers_behind(path)).acquisition
    except InputError:  # Its pixels have been read, and a garbled field that only describes them stops no training.
        return Acquisition(stem(path))


def _telling(acquisitions: Sequence[Acquisition]) -> Sequence[Acquisition]:
    """Those that tell their weighting, if most headers do, or if all names tell the same."""
    telling = [one for one in acquisitions if weighting_of(one)]
    if all(one.modality for one in acquisitions):
        return telling if 2 * len(telling) > len(acquisitions) else []
    return telling if len(set(map(weighting_of, acquisitions))) == 1 else []


def _distinct[Word: str](words: Iterable[Word | None]) -> tuple[Word, ...]:
    return tuple(sorted({word for word in words if word}))


def _agreed(answers: Iterable[bool | None]) -> bool | None:
    distinct = set(answers)
    return distinct.pop() if len(distinct) == 1 else None


def _span(values: Sequence[float | None]) -> Span:
    known = [value for value in values if value]
    return (min(known), max(known)) if known and len(known) == len(values) else None


def _is_near(value: float | None, span: Span, factor: float) -> bool:
    return bool(value and span and span[0] / factor <= value <= span[1] * factor)
