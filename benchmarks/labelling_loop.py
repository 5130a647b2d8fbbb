"""A simulated labeller goes from no masks to a model, with a fixed number of clicks and keys.

    python benchmarks/labelling_loop.py TRAIN TEST [--pattern 'cju*'] [--seeds 3] [--boxes]

TRAIN and TEST have masks of one class. Those of TRAIN only tell the labeller where the outlines are wrong. It clicks at
a random inner point of the largest error, undoes a click that made things worse, and approves what is good enough.
"""

import argparse
import fnmatch
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from statistics import fmean

import numpy as np
from clicks import inner_point
from scipy import ndimage

import speckseg
from speckseg.core.boxes import box_corners, box_shape
from speckseg.core.errors import InputError
from speckseg.data.labels.case_classes import read_case_classes
from speckseg.data.labels.survey import decide_labels, survey_masks
from speckseg.data.layouts.discovery import find_dataset
from speckseg.labelling.drawing import with_neighbours
from speckseg.labelling.edits import Click, Decide, DragBox, Step
from speckseg.labelling.marks import class_map
from speckseg.labelling.project import open_project
from speckseg.training.job.record import JobOptions

GOOD_DICE = 0.9
MOST_CLICKS_A_CASE = 5
GOOD_DRAFT_DICE = 0.85
BOX_ERROR_SHARE = 0.03
"""The deviation of each side of a box, as a share of the lesion's width."""
LEAST_LESION_SHARE = 0.02
ROUNDS = ((0.25, 0.2), (0.6, 0.3), (1.0, 0.5))
"""For each training: the share of the actions after which it starts, and its share of the time."""


class Labeller:
    """It works on one case, and counts every click and key that the page would need."""

    def __init__(self, project, number, truth_of, random):
        self.project, self.number, self.random = project, number, random
        self.case = project.visit(number)
        project.drafting.is_ready(number, None)
        self.view = self.case.view(self.case.latest_draft)
        self.truth = truth_of(project.cases[number], self.case.image.grid)
        self.actions = 0

    def label(self, most_actions):
        self.reject_false_alarms(most_actions - 1)
        for _ in range(MOST_CLICKS_A_CASE):
            before = self.dice()
            if before >= GOOD_DICE or self.actions + 4 > most_actions:
                break
            if self.click_on_largest_error() and self.dice() < before:
                self.do(Step(kind="undo"))
        self.do(Step(kind="approve"))

    def label_by_boxes(self):
        """A draft that is not good enough gives way to a box around each lesion. A box counts as two clicks."""
        if self.dice() < GOOD_DRAFT_DICE:
            if self.outlined():
                self.do(Step(kind="reject the rest"))
            parts, _ = ndimage.label(self.truth)
            for number, box in enumerate(ndimage.find_objects(parts), 1):
                if (parts[box] == number).sum() >= LEAST_LESION_SHARE * self.truth.sum():
                    self.drag(box)
        self.do(Step(kind="approve"))

    def drag(self, box):
        corners = box_corners(box) - [[0], [1]] + self.random.normal(0, BOX_ERROR_SHARE, (2, 3)) * box_shape(box)
        corners = corners.round().clip(0, np.subtract(self.truth.shape, 1)).astype(int).tolist()
        self.actions += 1
        with suppress(InputError):
            self.do(DragBox(corners=[self.case.display.voxel(tuple(corner)) for corner in corners]))

    def do(self, edit):
        self.actions += 1
        self.view = self.project.edit(self.number, edit, self.view.head.changes, self.view.draft_number)

    def outlined(self):
        return [mark for mark in self.view.marks if mark.state in ("accepted", "proposed")]

    def mask(self):
        return class_map(self.outlined(), self.case.image.grid) > 0

    def dice(self):
        mask = self.mask()
        total = mask.sum() + self.truth.sum()
        return 2 * (mask & self.truth).sum() / total if total else 1

    def reject_false_alarms(self, most_actions):
        false_alarms = [mark for mark in self.outlined() if not self.truth.take(mark.voxels).any()]
        if false_alarms and false_alarms == self.outlined():
            self.do(Step(kind="reject the rest"))
            return
        for mark in false_alarms:
            if self.actions + 2 <= most_actions:
                self.actions += 1  # To select it.
                self.do(Decide(kind="reject", target=mark.key))

    def click_on_largest_error(self):
        """Returns whether that changed anything."""
        mask = self.mask()
        error = max(map(largest_part, (self.truth & ~mask, mask & ~self.truth)), key=np.count_nonzero)
        voxel = tuple(inner_point(np.argwhere(error), self.random).tolist())
        around = with_neighbours(np.flatnonzero(error), self.case.image.grid)
        target = next((mark for mark in self.outlined() if mark.overlaps(around)), None)
        is_inside = bool(self.truth[voxel])
        if is_inside and target and target != self.view.selected:
            self.actions += 1  # To select it.
        changes = self.view.head.changes
        try:
            self.do(Click(voxel=self.case.display.voxel(voxel), is_inside=is_inside, target=target and target.key))
        except InputError:
            return False
        return self.view.head.changes != changes


def largest_part(mask):
    parts, count = ndimage.label(mask)
    return parts == 1 + np.bincount(parts[mask] - 1).argmax() if count else mask


def one_sitting(pool, labels, arguments, seed, folder):
    """Returns the Dice on the test set, that of each mask that was approved, and the count of actions."""
    random = np.random.default_rng(seed)
    drawn = [pool[index] for index in random.permutation(len(pool))[: arguments.pool]]
    sources = {case.first_image.name: case for case in drawn}
    (folder / "data").mkdir()
    for name, case in sources.items():
        shutil.copyfile(case.first_image, folder / "data" / name)

    def truth_of(case, grid):
        return read_case_classes(sources[case.first_image.name], labels, grid) > 0

    actions, approved = 0, []
    with open_project(folder / "data", JobOptions(seed=seed, steps=arguments.steps)) as project:
        for action_share, time_share in ROUNDS:
            last_action = int(action_share * arguments.actions) - 1  # The key that starts the training is one.
            while actions + 4 <= last_action:
                number = project.offer()
                if number is None:
                    break
                labeller = Labeller(project, number, truth_of, random)
                if arguments.boxes:
                    labeller.label_by_boxes()
                else:
                    labeller.label(arguments.actions - 1 - actions)
                actions += labeller.actions
                approved.append(labeller.dice())
            actions += 1
            project.train(time_share * arguments.seconds)
            project.training.wait()
            if project.training.news.problem:
                raise SystemExit(project.training.news.problem)
            project.training.stop()
        speckseg.predict(project.model.loaded, arguments.test, folder / "predictions")
    scores = speckseg.evaluate(folder / "predictions", arguments.test)
    return scores["metrics"]["dice"]["mean"], approved, actions


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--pattern", default="*", help="of the names of the cases to label")
    parser.add_argument("--pool", type=int, default=200, help="how many of them each seed draws")
    parser.add_argument("--boxes", action="store_true", help="in place of clicks")
    parser.add_argument("--actions", type=int, default=150)
    parser.add_argument("--seconds", type=float, default=300, help="of all trainings together")
    parser.add_argument("--steps", type=int, help="of each training, in place of the seconds")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    cases = find_dataset(arguments.train).cases
    pool = [case for case in cases if case.mask and fnmatch.fnmatch(case.name, arguments.pattern)]
    labels = decide_labels(survey_masks([case.mask for case in pool], []), None, None, {})
    print("| Seed | Actions | Cases | Dice of their masks | Dice on the test set |\n|---|---|---|---|---|")
    for seed in range(arguments.seeds):
        with tempfile.TemporaryDirectory() as folder:
            dice, approved, actions = one_sitting(pool, labels, arguments, seed, Path(folder))
        print(f"| {seed} | {actions} | {len(approved)} | {fmean(approved):.3f} | {dice:.3f} |", flush=True)


if __name__ == "__main__":
    main()
