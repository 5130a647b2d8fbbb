"""Choose the series of one study that one of a model's channels takes, or refuse to guess."""

import math
from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass

from speckseg.core.errors import InputError
from speckseg.core.progress import log
from speckseg.data.audit.appearance import Appearance, contrast_measures
from speckseg.data.cases import ONLY_CHANNEL
from speckseg.data.names import folded
from speckseg.data.series.protocol import Protocol
from speckseg.data.series.studies import Series, Study
from speckseg.data.series.weighting import (
    component_of,
    has_contrast_agent,
    is_derived,
    is_reformat,
    spaced,
    weighting_of,
)
from speckseg.io.acquisition import Acquisition
from speckseg.io.files import read_image, stem

EVERY_SERIES = "all"

_NEAR_SPREADS = 0.9  # Further out, T1 with a contrast agent begins to pass for FLAIR.
_CLEAR_LEAD_SPREADS = 1.0
_SERIES_SHOWN = 12
_UNMARKED = "its study's mask or names point to another series"

type _Tests = dict[str, Callable[[Acquisition], bool]]
"""By the reason that is given for a series which fails."""


@dataclass(frozen=True)
class Wanted:
    """One input file of a model."""

    channel: str
    protocol: Protocol
    appearance: Appearance | None = None
    volumes: Container[int] | None = None
    """How many a series may hold. None if that is unknown."""
    may_be_ct: bool = True
    text: str | None = None
    """From --series."""

    def fits(self, series: Series) -> bool:
        return self.volumes is None or series.channels is None or series.channels in self.volumes


class Choice:
    """Narrows a study down, and keeps the reason for each series that drops out."""

    def __init__(self, wanted: Wanted, study: Study) -> None:
        self._wanted = wanted
        self._study = study
        self._all = [part for one in study.series for part in ([one] if wanted.fits(one) else one.parts or [one])]
        self.kept = list(self._all)
        self.reasons: dict[Series, str] = {}

    def decide(self) -> list[Series]:
        """Several only if all are meant.

        Raises:
            InputError: If none fits, or several do.
        """
        wanted = self._wanted
        is_every = wanted.text == EVERY_SERIES
        if wanted.text and not is_every:
            self._keep_best_matches(wanted.text)
        self._prefer(lambda one: not one.is_aid, "a localiser, a report or a single image")
        if not wanted.text:
            self._drop_other_kinds()
        is_alone = sum(not one.is_aid for one in self._all) == 1
        self._prefer(wanted.fits, "another number of volumes than the model takes")
        if is_every or is_alone or len(self._all) == 1:
            return self.kept
        if self._study.is_loose:
            return self._decide_on_kind()
        return self._decide_on_series()

    def _keep_best_matches(self, text: str) -> None:
        grades = {one: _match_grade(one, spaced(text)) for one in self.kept}
        if not (best := max(grades.values())):
            raise self._refusal(f"no series matches '{text}'", self._all)
        self._prefer(lambda one: grades[one] == best, "not the one that --series names")

    def _drop_other_kinds(self) -> None:
        for one in self.kept:
            if objection := self._wanted.protocol.objection(one.acquisition):
                self.reasons[one] = objection
        self.kept = [one for one in self.kept if one not in self.reasons]
        # A single 2D image goes on to the model, whose refusal says more.
        if not self.kept or (self.kept[0].is_aid and not (len(self._all) == 1 and self.kept[0].is_flat)):
            raise self._refusal(f"no series is {self._goal}", self._all)

    def _decide_on_kind(self) -> list[Series]:
        """One series stands for each kind, and all of the chosen kind are taken."""
        kinds = defaultdict(list)
        for one in self.kept:
            kinds[_kind(one), has_contrast_agent(one.acquisition)].append(one)
        if self._wanted.text or len(kinds) == 1:
            return self.kept
        members = {series[0]: series for series in kinds.values()}
        self.kept = list(members)
        chosen = self._decide_on_series()
        self.reasons |= {one: self.reasons[first] for first in members if first not in chosen for one in members[first]}
        self.kept = [one for first in chosen for one in members[first]]
        return self.kept

    def _decide_on_series(self) -> list[Series]:
        wanted, protocol = self._wanted, self._wanted.protocol
        is_stated = self._prefer(lambda one: protocol.is_stated_by(one.acquisition), f"not described as {protocol}")
        if not wanted.may_be_ct:
            self._prefer(lambda one: one.acquisition.modality != "CT", "CT, which the model was not trained on")
        if not is_stated:
            is_stated = self._prefer(
                lambda one: protocol.has_timing_of(one.acquisition), "another sequence than in training"
            )
        self._narrow_each_kind()
        is_left_over = len(self.kept) == 1 and not protocol.weightings
        if not (is_stated or is_left_over or wanted.text or all(map(self._is_marked, self.kept))):
            self._keep_likeliest()
        if len(self.kept) > 1 and not all(map(self._is_marked, self.kept)):
            raise self._refusal(f"{len(self.kept)} series could be {self._goal}", self.kept)
        return self.kept

    def _narrow_each_kind(self) -> None:
        """Details decide only within a kind: a thin T1 is no better than a thick FLAIR."""
        protocol = self._wanted.protocol
        for modality, weighting in dict.fromkeys(map(_kind, self.kept)):
            kind = [one for one in self.kept if _kind(one) == (modality, weighting)]
            is_known = weighting or modality not in ("MR", "")
            if is_known:
                self._prefer(self._is_marked, _UNMARKED, kind)
            for reason, is_like in (_details(protocol) if is_known else _unless_reformatted(protocol)).items():
                alike = {one for one in kind if is_like(one.acquisition) or self._is_marked(one)}
                self._prefer(alike.__contains__, reason, kind)

    def _keep_likeliest(self) -> None:
        """Where the headers do not tell: by the intensities, or else by a mask."""
        distances = {one: self._distance(one) for one in self.kept}
        best = min(distances.values())
        if best <= _NEAR_SPREADS:
            self._prefer(
                lambda one: distances[one] < best + _CLEAR_LEAD_SPREADS, "a contrast unlike the training images'"
            )
        if self._prefer(self._is_marked, _UNMARKED):
            return
        if best > _NEAR_SPREADS:
            raise self._refusal(f"nothing shows which series is {self._goal}", self.kept)
        if len(self.kept) == 1:
            log.warning("%s is taken by its contrast alone. If that is wrong, use --series.", self.kept[0])

    def _distance(self, series: Series) -> float:
        if self._wanted.appearance is None:
            return math.inf
        try:
            measures = contrast_measures(read_image(series.path))
        except InputError as error:  # It may be the right one, so no other can stand in for it.
            raise InputError(f"{error} Or choose another series of its study with --series.") from None
        return self._wanted.appearance.distance(measures[0]) if len(measures) else math.inf

    def _is_marked(self, series: Series) -> bool:
        """Whether a mask pairs with it alone, or it has the channel's name."""
        case = series.cases[0]
        names = [folded(name) for name, path in case.images.items() if path == series.path]
        is_namesake = self._wanted.channel != ONLY_CHANNEL and folded(self._wanted.channel) in names
        return is_namesake or bool(case.mask and len(names) == len(case.images))

    def _prefer(self, is_better: Callable[[Series], bool], reason: str, among: Sequence[Series] | None = None) -> bool:
        """Drop the others, if any series passes. Returns whether one does."""
        rivals = [one for one in self.kept if among is None or one in among]
        worse = [one for one in rivals if not is_better(one)]
        if len(worse) == len(rivals):
            return False
        self.reasons |= dict.fromkeys(worse, reason)
        self.kept = [one for one in self.kept if one not in self.reasons]
        return True

    @property
    def _goal(self) -> str:
        if self._wanted.channel != ONLY_CHANNEL:
            return f"the model's channel '{self._wanted.channel}'"
        return (
            f"the {self._wanted.protocol} that the model takes" if str(self._wanted.protocol) else "the model's input"
        )

    def _refusal(self, problem: str, shown: Sequence[Series]) -> InputError:
        first = self._all[0].path
        shared = (folder for folder in first.parents if all(folder in one.path.parents for one in self._all))
        folder = next(shared, first.parent)
        listed = ", ".join(map(str, shown[:_SERIES_SHOWN])) + (" and more" if len(shown) > _SERIES_SHOWN else "")
        option = "TEXT" if self._wanted.channel == ONLY_CHANNEL else f"{self._wanted.channel}=TEXT"
        return InputError(
            f"{folder}: this study is not predicted, as {problem}: {listed}. "
            f"Name a series by its path, or by its description with --series {option}."
        )


def _unless_reformatted(protocol: Protocol) -> _Tests:
    return {"a reformat": lambda one: bool(protocol.is_derived) or not is_reformat(one)}


def _details(protocol: Protocol) -> _Tests:
    """The weightiest first."""
    origin = "not derived, as the training images were" if protocol.is_derived else "derived from another series"
    agent = protocol.has_contrast_agent
    return {
        origin: lambda one: is_derived(one) == bool(protocol.is_derived),
        **_unless_reformatted(protocol),
        "without a contrast agent" if agent else "with a contrast agent": lambda one: (
            agent in (None, has_contrast_agent(one))
        ),
        "another component than in training": lambda one: component_of(one) in (protocol.components or ("",)),
        "another sequence than in training": protocol.has_timing_of,
        "another slice thickness than in training": protocol.has_thickness_of,
        "another plane than in training": lambda one: one.plane in protocol.planes,
    }


def _kind(series: Series) -> tuple[str, str | None]:
    return series.acquisition.modality, weighting_of(series.acquisition)


def _match_grade(series: Series, text: str) -> int:
    """A whole description counts more than a part, so that FLAIR can be told from FLAIR REPEAT. 0 is no match."""
    description = spaced(series.acquisition.description)
    name = spaced(stem(series.path))
    is_whole = text in (description, name, spaced(series.title))
    matches = [
        text in spaced(series.acquisition.protocol_name) or f" {text} " in f" {name} ",
        text in description,
        f" {text} " in f" {description} ",
        is_whole,
    ]
    return max((grade for grade, is_match in enumerate(matches, 1) if is_match), default=0)
