"""Link the findings of a video's frames into tracks, and rank those. No mask is changed, and no track is dropped."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from speckseg.core.grid import Grid
from speckseg.core.lesion import LesionMeasures

MOST_FINDINGS_A_FRAME = 100
"""Only the most confident are linked, since linking takes cubic time and such a frame is noise."""
_FIRST_FRAME_S = 0.04


@dataclass(frozen=True)
class TrackRules:
    max_gap_s: float = 0.5
    """A track ends once it has gone unseen for longer."""
    reach: float = 0.1
    """How far apart a finding and a track's last one may lie, edge to edge, as a share of the frame's diagonal."""
    least_closeness: float = 0.3
    """Of place and size, from 0 to 1. A looser link would hide a brief lesion in the track of something else."""
    persistence_s: float = 0.04
    """A track that is seen for this long has half the odds of its best finding, and a much longer one has them all."""


@dataclass
class Track:
    """A row of tracks.csv. Its best frame is that of its most confident finding."""

    track: int
    """From 1, in the order of appearance."""
    label: str
    first_frame: int
    last_frame: int
    best_frame: int
    first_time_s: float
    last_time_s: float
    best_time_s: float
    best: LesionMeasures
    pixel_size: float
    """In the unit of `best`."""
    frames: int = 0
    """In how many it was found."""
    seen_s: float = 0
    """How long those last together."""
    confidence: float = 0
    """Its rank: the peak confidence, lowered if it was brief."""


class Tracker:
    """Takes the frames in order. It keeps one record for each track, and nothing of the frames."""

    def __init__(self, rules: TrackRules | None = None) -> None:
        self._rules = rules or TrackRules()
        self._tracks: list[Track] = []
        self._open: dict[int, LesionMeasures] = {}
        """The last finding of each track that may go on, by its number."""
        self._time_s: float | None = None

    def add_frame(self, frame: int, time_s: float, findings: Sequence[LesionMeasures], grid: Grid) -> list[Track]:
        """The track of each finding. They come the most confident first, and any past the limit get none."""
        interval_s = _FIRST_FRAME_S if self._time_s is None else time_s - self._time_s
        # The gap ends at the frame before, so that a slow frame rate alone ends no track.
        oldest_s = time_s - interval_s - self._rules.max_gap_s
        self._open = {number: last for number, last in self._open.items() if self._at(number).last_time_s >= oldest_s}
        self._time_s = time_s
        findings = findings[:MOST_FINDINGS_A_FRAME]
        continued = self._matches(findings, grid)
        tracks = []
        for index, finding in enumerate(findings):
            if index not in continued:
                continued[index] = len(self._tracks) + 1
                moments = (frame, frame, frame, time_s, time_s, time_s)
                self._tracks.append(Track(continued[index], finding.label, *moments, finding, grid.finest_spacing))
            tracks.append(self._at(continued[index]))
            # A pause in the recording is no evidence.
            self._extend(tracks[-1], finding, frame, time_s, min(interval_s, self._rules.max_gap_s))
        return tracks

    def ranked(self) -> list[Track]:
        """All tracks so far, the most confident first."""
        return sorted(self._tracks, key=lambda track: -track.confidence)

    def _at(self, number: int) -> Track:
        return self._tracks[number - 1]

    def _matches(self, findings: Sequence[LesionMeasures], grid: Grid) -> dict[int, int]:
        """By a finding's index, the number of the open track that it continues."""
        if not findings or not self._open:
            return {}
        from scipy.optimize import linear_sum_assignment

        numbers = list(self._open)
        reach_px = self._rules.reach * math.hypot(*grid.shape[1:])
        pixel_size = grid.finest_spacing
        gains = np.array(
            [[_closeness(new, last, reach_px, pixel_size) for last in self._open.values()] for new in findings], float
        )
        gains[gains < self._rules.least_closeness] = 0
        # Of two tracks on one lesion, the one seen last goes on, so that they do not take turns.
        gains /= [1 + (self._time_s or 0) - self._at(number).last_time_s for number in numbers]
        pairs = zip(*linear_sum_assignment(gains, maximize=True), strict=True)
        return {int(index): numbers[column] for index, column in pairs if gains[index, column] > 0}

    def _extend(self, track: Track, finding: LesionMeasures, frame: int, time_s: float, duration_s: float) -> None:
        self._open[track.track] = finding
        track.last_frame, track.last_time_s = frame, time_s
        track.frames += 1
        track.seen_s += duration_s
        if finding.confidence > track.best.confidence:
            track.best, track.best_frame, track.best_time_s = finding, frame, time_s
        persistence = track.seen_s / (track.seen_s + self._rules.persistence_s)
        # Lowering the odds sinks a doubtful flicker, while a sure finding stays near the top however brief it is.
        peak = track.best.confidence
        track.confidence = peak * persistence / (peak * persistence + 1 - peak)


def frame_mask_file(frame: int) -> str:
    """Within a video's folder, as is the next."""
    return f"masks/{frame:06d}.png"


def best_frame_file(frame: int) -> str:
    return f"best-frames/{frame:06d}.jpg"


def _closeness(first: LesionMeasures, second: LesionMeasures, reach_px: float, pixel_size: float) -> float:
    """1 for findings of one place and size, and 0 for those that cannot be of one lesion."""
    if first.label != second.label:
        return 0
    smaller, larger = sorted((first.longest_diameter, second.longest_diameter))
    farthest = (smaller + larger) / 2 / pixel_size + reach_px  # Centres are in pixels, even where sizes are not.
    return max(0, 1 - math.dist(first.centre, second.centre) / farthest) * smaller / larger
