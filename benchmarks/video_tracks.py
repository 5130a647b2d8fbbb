"""Polyps found against false events a minute, with and without tracks, on made-up colonoscopy clips.

Usage: video_tracks.py MODEL FINDINGS.json [--tune]. Each view is predicted once, and FINDINGS.json keeps what was
found. --tune tries other settings on the tuning half, which the reported half shares no picture with. SPECKSEG_DATA
names the data.
"""

import itertools
import json
import math
import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

import speckseg
from speckseg.core.lesion import LesionMeasures
from speckseg.tracking.video_tracks import Tracker, TrackRules

POLYP = Path(os.environ["SPECKSEG_DATA"]) / "polyp"
COLON_DB = POLYP / "test/CVC-ColonDB"
WIDTH, HEIGHT = 574, 500
GRID = speckseg.Image(np.zeros((HEIGHT, WIDTH))).grid
VIEWS = 3
FRAME_S = 1 / 25
CLIPS = 12
# Where each of ColonDB's sequences starts. Model-labelled, from a sheet of its pictures.
SEQUENCE_STARTS = (1, 39, 61, 77, 98, 149, 156, 204, 209, 221, 226, 264, 274, 301, 321, 341, 351, 361, 381)
FALSE_EVENTS_A_MINUTE = (1, 2, 5, 10)


@dataclass(frozen=True)
class Finding(LesionMeasures):
    polyp: int | None
    """The encounter whose polyp it touches."""


def views(pixels, mask, random):
    """The picture and its mask, and copies as a drifting camera would see them: moved, blurred and lit otherwise."""
    pixels = cv2.resize(pixels, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
    yield pixels, mask
    drift = random.uniform(-0.03, 0.03, 2) * (WIDTH, HEIGHT)
    turn = random.uniform(-3, 3)
    for step in range(1, VIEWS):
        move = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), step * turn, 1 + 0.06 * step)
        move[:, 2] += step * drift
        moved = cv2.warpAffine(pixels, move, (WIDTH, HEIGHT))
        blurred = cv2.GaussianBlur(moved, (0, 0), random.uniform(0.3, 2))
        lit = cv2.convertScaleAbs(blurred, alpha=random.uniform(0.85, 1.15))
        yield lit, cv2.warpAffine(mask, move, (WIDTH, HEIGHT), flags=cv2.INTER_NEAREST)


def predict_views(model):
    """For each picture and view, the findings as (column, row, diameter, confidence, whether it touches the polyp)."""
    random = np.random.default_rng(0)
    found = {}
    for path in [*sorted((COLON_DB / "images").iterdir()), *sorted((POLYP / "healthy").iterdir())]:
        mask = np.zeros((HEIGHT, WIDTH), np.uint8)
        if path.parent.name != "healthy":
            drawn = cv2.imread(str(COLON_DB / f"masks/{path.stem}.png"), cv2.IMREAD_GRAYSCALE)
            mask = (drawn > 127).astype(np.uint8)
        found[path.stem] = [
            [
                (*lesion.centre[:2], lesion.longest_diameter, lesion.confidence, bool(truth[lesion.indices].any()))
                for lesion in model.predict(pixels).lesions
            ]
            for pixels, truth in views(speckseg.read_image(path).array, mask, random)
        ]
    return found


def made_up_clips(found, half):
    """Clips of each frame's findings, and for each encounter with a polyp whether it is brief."""
    random = np.random.default_rng(half)
    sequences = [range(*ends) for ends in itertools.pairwise(SEQUENCE_STARTS)][half::2]
    healthy = sorted(path.stem for path in (POLYP / "healthy").iterdir())[half::2]
    is_brief = []

    def held(picture, frames):
        """The camera drifts to and fro through the picture's views."""
        by_view = [
            [
                Finding("polyp", (x, y, 0), 0, 0, diameter, confidence, "px", len(is_brief) if touches else None)
                for x, y, diameter, confidence, touches in view
            ]
            for view in found[str(picture)]
        ]
        return itertools.islice(itertools.cycle([*by_view, *by_view[-2:0:-1]]), frames)

    clips = []
    for _ in range(CLIPS):
        clips.append(frames := [])
        stretches = np.array_split(random.permutation(healthy), len(sequences))
        for index, stretch in zip(random.permutation(len(sequences)), stretches, strict=True):
            for picture in stretch:
                frames += held(picture, random.integers(3, 26))
            brief = random.random() < 1 / 3
            count = 1 if brief else min(len(sequences[index]), random.integers(3, 11))
            start = random.integers(len(sequences[index]) - count + 1)
            for picture in sequences[index][start : start + count]:
                frames += held(picture, random.integers(1, 6) if brief else random.integers(3, 26))
            is_brief.append(brief)
    return clips, np.array(is_brief)


def each_frame(clip):
    """An event is its confidence, and the finding that a doctor is shown."""
    return [(findings[0].confidence, findings[0]) for findings in clip if findings]


def each_run(clip):
    """Consecutive frames with any finding are one event."""
    runs = (list(frames) for has_findings, frames in itertools.groupby(clip, bool) if has_findings)
    return [max(each_frame(run), key=lambda event: event[0]) for run in runs]


def each_track(rules):
    def events(clip):
        tracker = Tracker(rules)
        for number, findings in enumerate(clip):
            tracker.add_frame(number, number * FRAME_S, findings, GRID)
        return [(track.confidence, track.best) for track in tracker.ranked()]

    return events


def table_row(name, events_of, clips, is_brief):
    """The share of the polyps found, and of the brief ones, within each rate of false events and with all events."""
    events = sorted((event for clip in clips for event in events_of(clip)), key=lambda event: -event[0])
    minutes = sum(map(len, clips)) * FRAME_S / 60
    false_rates = np.cumsum([finding.polyp is None for _, finding in events]) / minutes
    cells = [name]
    for limit in (*FALSE_EVENTS_A_MINUTE, math.inf):
        polyps = {finding.polyp for (_, finding), rate in zip(events, false_rates, strict=True) if rate <= limit}
        is_found = np.isin(range(len(is_brief)), list(polyps - {None}))
        cells.append(f"{is_found.mean():.0%} ({is_found[is_brief].mean():.0%})")
    true_events = sum(finding.polyp is not None for _, finding in events)
    return f"| {' | '.join(cells)} | {false_rates[-1]:.0f} | {true_events / is_found.sum():.1f} |"


def main(model, kept, *options):
    if not Path(kept).exists():
        Path(kept).write_text(json.dumps(predict_views(speckseg.load(model))))
    is_tuning = "--tune" in options
    clips, is_brief = made_up_clips(json.loads(Path(kept).read_text()), half=0 if is_tuning else 1)
    rules = TrackRules()
    ways = {
        "Each frame": each_frame,
        "Each run of frames": each_run,
        "Tracks, by peak confidence": each_track(replace(rules, persistence_s=0)),
        "Tracks": each_track(rules),
    }
    if is_tuning:
        tried = {
            "max_gap_s": (0.25, 1, 2),
            "reach": (0.05, 0.2),
            "least_closeness": (0, 0.15, 0.45, 0.6),
            "persistence_s": (0.1, 0.2, 0.5),
        }
        for name, values in tried.items():
            ways |= {f"{name} = {value}": each_track(replace(rules, **{name: value})) for value in values}
    minutes = sum(map(len, clips)) * FRAME_S / 60
    print(f"{minutes:.1f} minutes, {len(is_brief)} encounters with a polyp, {is_brief.sum()} of them brief")
    rates = " | ".join(f"{rate} a minute" for rate in FALSE_EVENTS_A_MINUTE)
    print(f"| Events | {rates} | All | False events a minute in all | Events a polyp |")
    for name, events_of in ways.items():
        print(table_row(name, events_of, clips, is_brief))


if __name__ == "__main__":
    main(*sys.argv[1:])
