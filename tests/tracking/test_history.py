from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import ball

from speckseg.core.image import Image
from speckseg.data.cases import Case
from speckseg.tracking.changes import change_of
from speckseg.tracking.history import follow_lesions
from speckseg.tracking.scans import Scan
from speckseg.tracking.series import Series
from speckseg.tracking.visits import Visit

SHAPE = (20, 20, 40)
TISSUE = np.random.default_rng(0).uniform(100, 200, SHAPE)
EMPTY = np.zeros(SHAPE, bool)


def at(z, radius, x=10):
    return ball(SHAPE, (x, 10, z), radius)


def rod(start, stop, width=1):
    mask = EMPTY.copy()
    mask[10 : 10 + width, 10 : 10 + width, start:stop] = True
    return mask


def scan(mask, slices=40, thickness=1, traces=EMPTY, tissue=TISSUE):
    """The arguments of a scan that holds only the first slices, or every few."""
    affine = np.diag([1, 1, thickness, 1])
    image, classes, faint = (Image(array[..., :slices:thickness], affine) for array in (tissue, mask, traces))
    return image, classes.upright()[0], 1, [np.flatnonzero(faint.upright()[0])]


def follow(*visits, min_size=0):
    """For each visit, the changes by lesion."""
    scans = []
    for year, visit in enumerate(visits, 2021):
        arguments = visit if isinstance(visit, tuple) else scan(visit)
        scans.append(Scan.of(Visit("a", datetime(year, 1, 1), str(year), Case("a", {})), Path("a"), *arguments))
    changes = [change_of(event, ["lesion"]) for event in follow_lesions(Series.of(scans, True), min_size)]
    return [{change.lesion: change for change in changes if change.date == each.visit.date} for each in scans]


def statuses(*visits, **options):
    return [{number: change.status for number, change in each.items()} for each in follow(*visits, **options)][1:]


def test_numbers_last_through_growth_loss_and_return():
    first = at(6, 4) | at(16, 3) | at(25, 2)
    second = at(6, 2.5) | at(16, 4.5) | at(34, 2)
    assert statuses(first, second, second | at(25, 2)) == [
        {1: "shrunk", 2: "grown", 3: "gone", 4: "new"},
        {1: "stable", 2: "stable", 3: "new", 4: "stable"},
    ]


def test_growth_needs_both_a_quarter_more_and_a_voxel_across():
    assert statuses(rod(5, 7), rod(5, 9)) == [{1: "stable"}]
    assert statuses(at(20, 8.5), at(20, 9.1)) == [{1: "stable"}]
    before, after = at(20, 4), at(20, 5)
    grown = follow(before, after)[1][1]
    assert (grown.status, grown.previous_size, grown.size) == ("grown", before.sum(), after.sum())
    assert grown.doubling_days == pytest.approx(365 / np.log2(after.sum() / before.sum()))


def test_thick_slices_allow_more_and_keep_their_own_sizes():
    after = at(20, 4.6)
    assert statuses(at(20, 4), after) == [{1: "grown"}]
    thick = follow(at(20, 4), scan(after, thickness=4))[1][1]
    assert (thick.status, thick.size) == ("stable", pytest.approx(4 * after[..., ::4].sum()))


def test_creeping_growth_is_noted():
    last = follow(at(20, 7.5), at(20, 7.9), at(20, 8.3))[2][1]
    assert (last.status, last.note) == ("stable", "grown since 2021")


def test_a_merge_ends_the_smaller_number_and_a_split_starts_one():
    apart = at(12, 4) | at(24, 3)
    _, merged, split = follow(apart, apart | rod(12, 24, 3), apart)
    assert [(each.status, each.related, bool(each.size)) for each in merged.values()] == [
        ("merged", "2", True),
        ("merged", "1", False),
    ]
    assert {number: (each.status, each.related) for number, each in split.items()} == {
        1: ("split", "3"),
        3: ("split", "1"),
    }


def test_a_thin_neck_or_a_crumb_makes_no_merge_or_split_but_a_thin_cut_does():
    apart = at(12, 4) | at(21, 3)
    joined = apart | rod(12, 21)
    assert statuses(apart, joined, apart) == [{1: "stable", 2: "stable"}] * 2
    assert statuses(joined, apart) == [{1: "stable"}]
    assert statuses(at(12, 4) | rod(12, 22), at(12, 6) | rod(21, 22)) == [{1: "grown"}]
    cut = at(20, 6)
    cut[..., 20] = False
    assert statuses(at(20, 6), cut) == [{1: "split", 2: "split"}]


def test_a_neighbour_that_goes_between_thick_slices_has_not_merged():
    slab = rod(4, 13, 6)
    assert statuses(slab | rod(15, 17, 4), scan(slab, thickness=4)) == [{1: "stable", 2: "gone"}]


def test_a_small_lesion_that_no_longer_overlaps_is_the_same_but_a_far_one_is_not():
    assert statuses(rod(10, 11, 2), rod(12, 13, 2)) == [{1: "stable"}]
    assert statuses(rod(10, 11, 2), rod(16, 17, 2)) == [{1: "gone", 2: "new"}]


def test_crossing_the_minimum_size_is_neither_new_nor_gone():
    first, second, third = follow(rod(5, 14), rod(5, 16) | rod(30, 32), rod(5, 14), min_size=10)
    assert first == {}
    assert [(each.status, each.previous_size) for each in second.values()] == [("stable", 9)]
    assert [(each.status, each.size) for each in third.values()] == [("stable", 9)]


def test_crossing_a_models_threshold_is_neither_new_nor_gone():
    faint = scan(EMPTY, traces=at(20, 3))
    assert statuses(faint, at(20, 3), faint, EMPTY) == [{1: "stable"}, {1: "stable"}, {1: "gone"}]


@pytest.mark.parametrize("is_padded", [False, True])
def test_what_a_scan_does_not_cover_is_neither_gone_nor_new_nor_shrunk(is_padded):
    whole = at(6, 3) | at(20, 5) | at(33, 2)
    covered = np.arange(40) < 21
    partial = scan(whole & covered, tissue=TISSUE * covered) if is_padded else scan(whole, slices=21)
    assert statuses(whole, partial, whole) == [
        {1: "stable", 2: "stable", 3: "unseen"},
        {1: "stable", 2: "stable", 3: "stable"},
    ]
    assert statuses(partial, whole) == [{1: "stable", 2: "stable", 3: "baseline"}]


@settings(max_examples=15)
@given(st.lists(st.lists(st.tuples(st.integers(2, 37), st.floats(0, 5)), max_size=5), min_size=2, max_size=3))
def test_each_visits_rows_add_up_to_its_mask_and_carry_on_from_the_last(visits):
    masks = [np.any([EMPTY, *(at(z, radius) for z, radius in balls)], axis=0) for balls in visits]
    present = set()
    for mask, changes in zip(masks, follow(*masks), strict=True):
        assert sum(change.size or 0 for change in changes.values()) == pytest.approx(mask.sum())
        assert present <= changes.keys()
        present = {number for number, change in changes.items() if change.size}
