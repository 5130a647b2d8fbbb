from hypothesis import given
from hypothesis import strategies as st
from numpy import array

from speckseg.labelling.marks import Mark, undecided

PLACES = st.lists(st.sets(st.integers(0, 40), min_size=1, max_size=8), max_size=4)


def marks_at(places):
    return [Mark.of(array(sorted(voxels)), class_number=1, state="proposed", origin="model") for voxels in places]


@given(PLACES, PLACES)
def test_runs_compare_as_their_voxels_do(candidates, decided):
    judged = set().union(*decided)
    left = undecided(marks_at(candidates), marks_at(decided))
    assert [set(mark.voxels.tolist()) for mark in left] == [voxels for voxels in candidates if not voxels & judged]
    shared = [mark.shared_voxels(array(sorted(judged), int)) for mark in marks_at(candidates)]
    assert shared == [len(voxels & judged) for voxels in candidates]
