import numpy as np
from labelling_samples import Tab, opened, unlabelled
from samples import write_frames

from speckseg.data.audit.dataset import audit_dataset
from speckseg.io.files import read_image
from speckseg.labelling.drafts import Draft
from speckseg.labelling.edits import ToggleComplete
from speckseg.labelling.loop.training_set import write_training_set
from speckseg.labelling.marks import Mark


def training_set(project, seen=()):
    cases = dict(zip(project.keys, project.cases, strict=True))
    table = write_training_set(project.workspace / ".set", cases, project.store, project.classes.labels, seen, [])
    return audit_dataset(table, ["lesion=1"], ["2"], (), None)


def square(top, left, state):
    mask = np.zeros((64, 80), bool)
    mask[top : top + 3, left : left + 3] = True
    return Mark.of(np.flatnonzero(mask), class_number=1, state=state, origin="model")


def test_only_what_a_person_has_confirmed_trains(tmp_path):
    accepted, rejected, waiting = (square(*place, "proposed") for place in ((20, 20), (40, 40), (2, 2)))
    with opened(unlabelled(tmp_path)) as project:
        for key in project.keys:
            project.store.add_draft(key, Draft(maker="", marks=(accepted, rejected, waiting)))
        tab = Tab(project).decide("accept", accepted).decide("reject", rejected)
        tab.do(ToggleComplete(region=((0, 0, 0), (1, 10, 80))))
        (case,) = training_set(project).cases
    mask = read_image(case.mask).array
    assert np.flatnonzero(mask == 1).tolist() == accepted.voxels.tolist()
    assert mask[21, 16:27].tolist() == [2, 0, 0, 0, 1, 1, 1, 0, 0, 0, 2]
    assert mask[41, 39:44].tolist() == [2, 0, 0, 0, 2]
    assert mask[3, 1:6].tolist() == [0, 2, 2, 2, 0]
    assert mask[9:11, 70].tolist() == [0, 2]


def test_a_drawing_in_a_volume_says_nothing_of_the_next_slice(tmp_path):
    with opened(unlabelled(tmp_path, 1, volumes=True)) as project:
        Tab(project).dab(9, 9, index=5).do(ToggleComplete(region=((5, 0, 0), (6, 24, 28))))
        (case,) = training_set(project).cases
    slices = read_image(case.mask).upright()[0, ::-1]
    assert [np.unique(plane).tolist() for plane in slices[4:7]] == [[2], [0, 1], [2]]


def test_the_first_few_cases_all_train(tmp_path):
    with opened(write_frames(tmp_path, 5)) as project:
        assert len(training_set(project).side("train")) == 5


def test_no_case_validates_that_an_earlier_model_has_learnt_from(tmp_path):
    with opened(write_frames(tmp_path, 12)) as project:
        first = training_set(project)
        seen = {first.facts[case.name].content_hash for case in first.side("val")}
        second = training_set(project, seen)
        assert len(first.side("val")) == len(second.side("val")) == 2
        assert seen.isdisjoint(second.facts[case.name].content_hash for case in second.side("val"))
        assert not training_set(project, {facts.content_hash for facts in first.facts.values()}).side("val")


def test_the_data_s_own_validation_and_test_cases_never_train(tmp_path):
    write_frames(tmp_path, 4)
    rows = [
        f"images/secret0{n}.png,masks/secret0{n}.png,{split}" for n, split in enumerate(["train", "val", "val", "test"])
    ]
    (tmp_path / "cases.csv").write_text("\n".join(["image,mask,split", *rows]))
    with opened(tmp_path / "cases.csv") as project:
        audit = training_set(project, {read_image(tmp_path / "images/secret02.png").content_hash()})
    assert {case.name: case.split for case in audit.cases} == {"secret00": "train", "secret01": "val"}
