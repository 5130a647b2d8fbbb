"""A video's tracks as events to review: a timeline, the best frames and a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from speckseg.core.progress import clock_text
from speckseg.data.labels.meaning import Labels
from speckseg.report.crops import PREDICTION_COLOURS, Place
from speckseg.report.galleries import Outline, Scene, draw_places
from speckseg.report.page import MAX_TABLE_ROWS, Cell, Gallery, Span, Table, Timeline
from speckseg.report.wording import counted, joined, number_cell
from speckseg.tracking.video_tracks import Track, best_frame_file, frame_mask_file

_TICK_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)
_MOST_TICKS = 10


@dataclass(frozen=True)
class Clip:
    folder: Path
    """Its results, beside the report."""
    frames: int
    length_s: float
    tracks: Sequence[Track]
    """The most confident first."""


def event_gallery(clip: Clip, labels: Labels, most_shown: int, anchor: str) -> Gallery:
    """`anchor` tells this clip's events from those of others on the page."""
    colour = PREDICTION_COLOURS[0]
    shown = clip.tracks[:most_shown]
    scenes = {
        _name(track): Scene(
            clip.folder / best_frame_file(track.best_frame),
            [Outline([clip.folder / frame_mask_file(track.best_frame)], labels, colour)],
        )
        for track in shown
    }
    places = [_place(track, labels) for track in shown]
    anchors = {_name(track): f"{anchor}-track-{track.track}" for track in shown}
    crops = [replace(crop, anchor=anchors[crop.case]) for crop in draw_places([places], scenes)[0]]

    caption = f"{counted(len(clip.tracks), 'track')} in {counted(clip.frames, 'frame')}."
    if shown:
        which = "each" if len(shown) == len(clip.tracks) else f"the first {len(shown)}"
        caption += f" The most confident come first. Below the timeline is the best frame of {which}."
    legend = [("prediction", colour)] if shown else []
    return Gallery(clip.folder.name, caption, crops, legend, timeline=_timeline(clip, labels, anchors))


def _timeline(clip: Clip, labels: Labels, anchors: Mapping[str, str]) -> Timeline:
    """A row for each track that has an anchor, and one for all others."""
    length_s = max(clip.length_s, 1)

    def span(track: Track) -> Span:
        tooltip = f"{_name(track)}: {_caption(track, labels)}"
        return Span(track.first_time_s / length_s, track.last_time_s / length_s, tooltip, anchors.get(_name(track), ""))

    rows = [(_name(track), [span(track)]) for track in clip.tracks[: len(anchors)]]
    if others := clip.tracks[len(anchors) : MAX_TABLE_ROWS]:
        rows.append(("Others", [span(track) for track in others]))
    step_s = next((step for step in _TICK_STEPS_S if length_s <= _MOST_TICKS * step), int(length_s / _MOST_TICKS))
    return Timeline(rows, [(time_s / length_s, clock_text(time_s)) for time_s in range(0, int(length_s) + 1, step_s)])


def event_table(clip: Clip) -> Table:
    rows = [
        [
            number_cell(track.track),
            Cell(track.label),
            number_cell(track.first_time_s, _moment(track.first_time_s)),
            number_cell(track.last_time_s, _moment(track.last_time_s)),
            number_cell(track.frames),
            replace(number_cell(track.best_frame), link=f"{clip.folder.name}/{best_frame_file(track.best_frame)}"),
            number_cell(track.confidence),
        ]
        for track in clip.tracks
    ]
    columns = ["Track", "Class", "From", "To", "Frames", "Best frame", "Confidence"]
    return Table(f"Tracks of {clip.folder.name}", columns, rows, "Click a best frame to see it whole.")


def _place(track: Track, labels: Labels) -> Place:
    """In pixels, as the file of a best frame has no spacing."""
    diameter_px = track.best.longest_diameter / track.pixel_size
    return Place(_name(track), track.label, track.best.centre, diameter_px, _caption(track, labels), "px")


def _name(track: Track) -> str:
    return f"Track {track.track}"


def _caption(track: Track, labels: Labels) -> str:
    return joined(
        track.label if len(labels.classes) > 1 else "",
        f"at {_moment(track.best_time_s)}",
        f"seen in {counted(track.frames, 'frame')}",
        f"confidence {track.confidence:.2f}",
    )


def _moment(time_s: float) -> str:
    seconds, tenths = divmod(round(10 * time_s), 10)
    return f"{clock_text(seconds)}.{tenths}"
