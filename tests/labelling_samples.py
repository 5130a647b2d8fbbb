"""Unlabelled data, and a person at the app without its page."""

import shutil
from contextlib import contextmanager

import numpy as np
from samples import write_frames, write_volumes

from speckseg.data.audit.dataset import audit_dataset
from speckseg.data.channels import read_case_image
from speckseg.data.labels.case_classes import read_case_classes
from speckseg.labelling.edits import Click, Decide, Draw, Step
from speckseg.labelling.marks import class_map, points_of
from speckseg.labelling.project import open_project
from speckseg.training.job.record import JobOptions

APPROVE, UNDO, REDO = (Step(kind=kind) for kind in ("approve", "undo", "redo"))


def unlabelled(folder, count=3, volumes=False):
    (write_volumes if volumes else write_frames)(folder, count)
    shutil.rmtree(folder / "masks")
    return folder


@contextmanager
def opened(data, model=None, predictions=None, **options):
    with open_project(data, JobOptions(**options), model, predictions) as project:
        yield project


def as_train_reads(data, label=None):
    """The class names, and each case's class map in its image's voxel order."""
    audit = audit_dataset(data, label, None, (), None)
    assert audit.problems == []
    images = {case.name: (case, read_case_image(case)) for case in audit.cases}
    maps = {
        name: image.like(read_case_classes(case, audit.labels, image.grid)).array
        for name, (case, image) in images.items()
    }
    return [entry.name for entry in audit.labels.classes], maps


class Tab:
    def __init__(self, project, number=0):
        self.project, self.number = project, number
        self.case = project.visit(number)
        self.view = self.case.first_view()

    def take_draft(self):
        assert self.project.drafting.is_ready(self.number, None)
        self.view = self.case.view(self.case.latest_draft)
        return self

    def do(self, *edits):
        for edit in edits:
            self.view = self.project.edit(self.number, edit, self.view.head.changes, self.view.draft_number)
        return self

    def dab(self, row, column, radius=3, **options):
        return self.do(Draw(points=[(row + 0.5, column + 0.5)], radius=radius, **options))

    def click(self, upright_voxel, **options):
        return self.do(Click(voxel=self.case.display.voxel(tuple(map(int, upright_voxel))), **options))

    def decide(self, kind, mark, **options):
        return self.do(Decide(kind=kind, target=mark.key, **options))

    def marks(self, state):
        return [mark for mark in self.view.marks if mark.state == state]

    def centre(self, mark):
        return np.median(points_of(mark.voxels, self.case.image.grid.shape), axis=0)

    @property
    def classes(self):
        """The accepted lesions, in the image's own voxel order."""
        return self.case.image.like(class_map(self.marks("accepted"), self.case.image.grid)).array

    @property
    def status(self):
        return self.project.statuses()[self.number]
