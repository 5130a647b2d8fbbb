from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from speckseg import Image
from speckseg.core.lesion import LesionMeasures
from speckseg.tracking.video_tracks import MOST_FINDINGS_A_FRAME, Tracker


def at(column, confidence=0.9, label="polyp"):
    return LesionMeasures(label, (column, 100, 0), 300, 300, 20, confidence, "px")


def tracked(frames, rate=25, pixel_size_mm=None):
    tracker = Tracker()
    for number, findings in enumerate(frames):
        tracker.add_frame(
            number, number / rate, findings, Image(np.zeros((480, 640)), pixel_size_mm=pixel_size_mm).grid
        )
    return tracker.ranked()


def spans(tracks):
    return sorted((track.first_frame, track.last_frame, track.frames) for track in tracks)


def test_a_track_bridges_a_short_gap_and_ends_after_a_long_one():
    moving = [[at(5 * step)] for step in range(10)]
    assert spans(tracked(moving + [[]] * 10 + moving + [[]] * 15 + moving)) == [(0, 29, 20), (45, 54, 10)]
    assert spans(tracked(moving, rate=0.2)) == [(0, 9, 10)]


def test_lesions_side_by_side_far_apart_or_of_other_classes_keep_their_own_tracks():
    pair = tracked([[at(100 + step, 0.9), at(140 + step, 0.8)][:: (-1) ** step] for step in range(10)])
    assert [(track.frames, track.best.confidence, track.best_frame) for track in pair] == [(10, 0.9, 0), (10, 0.8, 0)]
    assert len(tracked([[at(100)], [replace(at(100), longest_diameter=200)]])) == 2
    assert len(tracked([[at(100)], [at(500)], [at(500, label="tool")]])) == 3


def test_a_calibrated_video_is_linked_as_it_would_be_in_pixels():
    large = [[replace(at(column), longest_diameter=20, unit="mm")] for column in (100, 250)]
    assert [len(tracked(large, pixel_size_mm=(size, size))) for size in (0.1, 1)] == [1, 2]


def test_persistence_sinks_a_doubtful_flicker_but_not_a_sure_glimpse():
    frames = [[at(100, 0.7)] for _ in range(100)]
    frames[20].insert(0, at(400, 0.8))
    frames[80].insert(0, at(700, 0.99))
    assert [track.best.confidence for track in tracked(frames)] == [0.99, 0.7, 0.8]


def test_a_flooded_frame_links_only_its_most_confident_findings():
    assert len(tracked([[at(column) for column in range(5000)]])) == MOST_FINDINGS_A_FRAME


@given(st.lists(st.lists(st.builds(at, st.integers(0, 700), st.floats(0, 1)), max_size=3), max_size=12))
def test_every_finding_is_in_one_track_whose_best_frame_holds_its_best_finding(frames):
    tracks = tracked(frames, rate=3)
    assert sum(track.frames for track in tracks) == sum(map(len, frames))
    for track in tracks:
        assert track.frames <= track.last_frame - track.first_frame + 1
        assert track.best in frames[track.best_frame]
        assert 0 <= track.confidence <= track.best.confidence + 1e-12
