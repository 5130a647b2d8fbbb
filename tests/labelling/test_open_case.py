import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from labelling_samples import APPROVE, REDO, UNDO, Tab, opened, unlabelled
from samples import dice, picture, save, write_frames

import speckseg
from speckseg.core.errors import InputError
from speckseg.io.files import read_image
from speckseg.labelling.edits import DragBox, Restore, Step
from speckseg.labelling.loop.learning_curve import learning_curve
from speckseg.labelling.open_case import ConflictError

STROKES = st.tuples(st.integers(0, 15), st.integers(0, 15), st.integers(0, 4), st.integers(0, 2))


@settings(max_examples=10)
@given(st.lists(STROKES, min_size=1, max_size=6))
def test_strokes_paint_as_on_a_plain_mask_and_undo_and_redo_survive_a_restart(tmp_path_factory, strokes):
    data = unlabelled(tmp_path_factory.mktemp("data"), 1)
    masks = [np.zeros((64, 80), np.uint8)]
    rows, columns = np.indices((64, 80))
    with opened(data) as project:
        project.change_class(2, "other", None)
        tab = Tab(project)
        for row, column, radius, number in strokes:
            tab.dab(row, column, radius + 0.1, erases=not number, class_number=number or 1)
            mask = np.where(np.hypot(rows - row, columns - column) <= radius + 0.1, number, masks[-1])
            assert (tab.classes == mask).all()
            assert sum(len(mark.voxels) for mark in tab.marks("accepted")) == np.count_nonzero(mask)
            if tab.view.head.changes == len(masks):
                masks.append(mask)
    for step, expected in ((UNDO, masks[-2::-1]), (REDO, masks[1:])):
        with opened(data) as project:
            tab = Tab(project)
            assert all((tab.do(step).classes == mask).all() for mask in expected)
            with pytest.raises(InputError, match="nothing to"):
                tab.do(step)


@pytest.mark.parametrize("has_model", [False, True])
def test_a_click_or_a_box_outlines_a_lesion_and_a_further_click_corrects_it(tmp_path, frame_model, has_model):
    truth = picture(0)[1]
    points = np.insert(np.argwhere(truth), 0, 0, axis=1)
    with opened(unlabelled(tmp_path), frame_model if has_model else None) as project:
        tab = Tab(project).click(points.mean(axis=0))
        assert dice(tab.classes > 0, truth) > 0.7
        edge = np.argwhere(tab.classes)[0]
        tab.click((0, *edge), is_inside=False, target=tab.view.selected.key)
        assert (len(tab.view.marks), tab.classes[*edge]) == (1, 0)
        tab.do(UNDO, UNDO, DragBox(corners=(points.min(axis=0).tolist(), points.max(axis=0).tolist())))
        assert dice(tab.classes > 0, truth) > 0.7
        with pytest.raises(InputError, match="outside the image"):
            tab.click((0, 64, 0))


def test_a_case_goes_from_unlabelled_to_approved_and_back(tmp_path, frame_model):
    mask = tmp_path / "masks/secret00.png"
    with opened(unlabelled(tmp_path), frame_model) as project:
        tab = Tab(project)
        assert tab.status == "unlabelled"
        assert tab.take_draft().status == "draft"
        assert tab.dab(2, 2).status == "partial"
        assert not mask.exists()
        assert tab.do(APPROVE).status == "approved"
        approved = read_image(mask).array
        assert (approved == 255 * tab.classes).all()
        assert {mark.origin for mark in tab.marks("accepted")} == {"model", "drawing"}
        assert tab.dab(60, 2).status == "partial"
        assert (read_image(mask).array == approved).all()
        assert tab.do(UNDO).status == "approved"
        assert tab.do(UNDO).status == "partial"
        assert not mask.exists()
        tab.do(REDO)
        assert (read_image(mask).array == approved).all()


def test_a_draft_is_scored_as_it_was_before_the_corrections_and_only_if_its_image_was_new(tmp_path, frame_model):
    save(unlabelled(tmp_path, 20) / "images/a.png", picture(99)[0])
    with opened(tmp_path, frame_model) as project:
        tab = Tab(project).take_draft()
        tab.do(Step(kind="reject the rest")).dab(1, 1).do(APPROVE)
        seen = next(
            tab for number in range(1, 20) if not (tab := Tab(project, number).take_draft()).view.draft.is_fair_test
        )
        seen.do(APPROVE)
        (point,) = learning_curve(project.heads())
    assert (point.case, point.score.dice, point.score.lesions, point.score.found) == (0, 0, 1, 0)
    assert point.score.false_alarms >= 1


def test_a_new_draft_replaces_no_edit_and_adds_nothing_to_a_mask(tmp_path, frame_model):
    unlabelled(tmp_path)
    with opened(tmp_path) as project:
        drawn = Tab(project).dab(*np.argwhere(picture(0)[1]).mean(axis=0)).view.marks
        Tab(project, 1).dab(1, 1).do(APPROVE)
    with opened(tmp_path, frame_model) as project:
        tab = Tab(project).take_draft()
        assert tab.view.draft.marks
        assert (tab.marks("accepted"), tab.marks("proposed")) == (drawn, [])
        tab = Tab(project, 1).take_draft()
        assert tab.marks("faint")
        assert not (tab.dab(62, 1).do(APPROVE).classes & picture(1)[1]).any()


def test_stored_predictions_are_drafts(tmp_path, frame_model):
    speckseg.predict(frame_model, unlabelled(tmp_path) / "images", tmp_path / "masks")
    with opened(tmp_path) as project:
        assert project.statuses() == ["draft"] * 3
        tab = Tab(project).take_draft().do(APPROVE)
        assert (255 * tab.classes == read_image(tmp_path / "masks/secret00.png").array).all()
    with opened(tmp_path, predictions=tmp_path / "masks") as project:
        assert project.statuses() == ["approved", "draft", "draft"]
    assert speckseg.inspect(tmp_path)["plan"]


def test_a_second_tab_cannot_overwrite_the_first_and_a_second_app_is_refused(tmp_path):
    with opened(unlabelled(tmp_path)) as project:
        first, second = Tab(project), Tab(project)
        first.dab(5, 5).do(UNDO)
        with pytest.raises(ConflictError, match="another tab"):
            second.dab(9, 9)
        with pytest.raises(InputError, match="another run"), opened(tmp_path):
            pass


def test_a_mask_that_another_program_changes_is_not_overwritten_and_every_version_comes_back(tmp_path):
    theirs = np.zeros((64, 80), np.uint8)
    theirs[:4, :4] = 255
    with opened(write_frames(tmp_path, 2)) as project:
        tab = Tab(project).dab(60, 70)
        ours = tab.classes
        save(tmp_path / "masks/secret00.png", theirs)
        with pytest.raises(ConflictError, match="Another program"):
            tab.do(APPROVE)
        tab = Tab(project)
        assert (255 * tab.classes == theirs).all()
        assert (tab.do(Restore(number=2)).classes == ours).all()
        tab.do(Restore(number=1), APPROVE)
    assert (read_image(tmp_path / "masks/secret00.png").array == 255 * picture(0)[1]).all()


def test_an_image_of_another_size_does_not_get_the_old_labels(tmp_path):
    with opened(unlabelled(tmp_path)) as project:
        Tab(project).dab(5, 5)
    save(tmp_path / "images/secret00.png", picture(0, (80, 64))[0])
    with opened(tmp_path) as project, pytest.raises(InputError, match="changed its size"):
        Tab(project)


def test_each_waiting_case_is_offered_once_before_any_comes_again(tmp_path):
    with opened(unlabelled(tmp_path, 5)) as project:
        offered = [project.first_case()]
        for _ in range(4):
            Tab(project, offered[-1])
            offered.append(project.offer(offered[-1]))
        assert sorted(offered) == [0, 1, 2, 3, 4]
        Tab(project, 3).dab(5, 5)
        assert project.first_case() == 3
