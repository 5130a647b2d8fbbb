"""A case that is in memory, and each step from one of its versions to the next."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.data.channels import read_case_image
from speckseg.data.labels.case_classes import read_case_classes
from speckseg.data.labels.meaning import IGNORED
from speckseg.labelling.annotation_drafts import AnnotationDrafter
from speckseg.labelling.clicking import Clicker
from speckseg.labelling.display import Display
from speckseg.labelling.drafts import Draft
from speckseg.labelling.editing import Editor
from speckseg.labelling.edits import Edit, Restore, Step, ToggleComplete
from speckseg.labelling.marks import Clicks, Mark, Region, class_map, in_state, marks_in, undecided
from speckseg.labelling.versions import Head, Version

if TYPE_CHECKING:
    from speckseg.labelling.project import Project

_MAX_SMALL_BYTES = 100 * 2**20


class ConflictError(InputError):
    """The case has changed since the person last saw it."""


@dataclass(frozen=True, eq=False)
class View:
    """What the person sees of a case."""

    head: Head
    draft_number: int | None
    draft: Draft | None
    marks: list[Mark]
    """The decided ones, and the candidates that await a decision."""
    selected: Mark | None = None


class OpenCase:
    def __init__(self, project: Project, number: int) -> None:
        self.number = number
        self._project = project
        self._store = project.store
        self._key = project.keys[number]
        self.image = read_case_image(project.cases[number])
        self.display = Display(self.image)
        self._clicker = Clicker(project.cases[number], self.image)
        self._editing = threading.RLock()
        self._drafts: dict[int, Draft] = {}
        self._require_same_shape()
        self._head = self._store.head(self._key)
        self._follow_file()

    @property
    def is_small(self) -> bool:
        """Whether it may stay in memory beside another."""
        return self.image.array.nbytes <= _MAX_SMALL_BYTES

    @property
    def latest_draft(self) -> int | None:
        return self._store.latest_draft(self._key)

    @property
    def needs_draft(self) -> bool:
        latest = self.latest_draft
        return self.has_newer_than(None if latest is None else self._draft(latest))

    def view(self, draft_number: int | None) -> View:
        head = self._head
        draft = None if draft_number is None else self._draft(draft_number)
        candidates = undecided(draft.marks, head.version.marks) if draft else []
        if head.version.in_file is not None:  # Approving it again must not add what the model believes.
            candidates = [mark.but(state="faint") for mark in candidates]
        return View(head, draft_number, draft, [*head.version.marks, *candidates])

    def first_view(self) -> View:
        """Work that has begun goes on with its draft. Otherwise no outdated draft is shown."""
        version = self._head.version
        if version.draft is not None and not version.is_approved:
            return self.view(version.draft)
        return self.view(None if self.needs_draft else self.latest_draft)

    def has_newer_than(self, draft: Draft | None) -> bool:
        drafter = self._project.drafter_for(self.number)
        return drafter is not None and (draft is None or draft.maker != drafter.maker)

    def make_draft(self) -> None:
        """Unless the latest is as good as any. Edits go on meanwhile."""
        drafter, case = self._project.drafter_for(self.number), self._project.cases[self.number]
        if drafter is None or not self.needs_draft:
            return
        if isinstance(drafter, AnnotationDrafter):
            self._store.add_draft(self._key, drafter.draft(case, self.image, self._clicker))
        else:
            self._store.add_draft(self._key, drafter.draft(case, self.image))

    def prepare_clicks(self) -> None:
        self._clicker.prepare(self._project.model)

    def history(self) -> list[tuple[Version, int]]:
        return self._store.history(self._key)

    def edit(self, edit: Edit, changes: int, draft_number: int | None) -> View:
        """`changes` and `draft_number` are those of the view on which the person acted."""
        with self._editing:
            if changes != self._head.changes:
                raise ConflictError("This case has been changed in another tab.")
            view = self.view(draft_number)
            selected = self._apply(edit, view)
            return replace(self.view(draft_number), selected=selected)

    def _draft(self, number: int) -> Draft:
        if number not in self._drafts:
            self._drafts[number] = self._store.draft(self._key, number)
        return self._drafts[number]

    def _apply(self, edit: Edit, view: View) -> Mark | None:
        version, undone = view.head.version, view.head.undone
        match edit:
            case Step(kind="undo") if version.parent is not None:
                self._go_to(self._store.version(self._key, version.parent), (*undone, version.number))
            case Step(kind="redo") if undone:
                self._go_to(self._store.version(self._key, undone[-1]), undone[:-1])
            case Step(kind="approve"):
                self._approve(view)
            case Step(kind="reject the rest"):
                if rejected := [mark.but(state="rejected") for mark in in_state("proposed", view.marks)]:
                    self._add(view, "Rejected the other proposals", [*version.marks, *rejected])
            case Step():
                raise InputError(f"There is nothing to {edit.kind}.")
            case Restore():
                earlier = self._store.version(self._key, edit.number)
                self._add(view, f"Brought back version {edit.number}", earlier.marks, complete=earlier.complete)
            case ToggleComplete():
                self._toggle_complete(view, edit.region)
            case _:
                if (edit.class_number or 1) > self._project.classes.count:
                    raise InputError(f"There is no class {edit.class_number}.")
                edited = Editor(view.marks, self.display, self._outline).apply(edit)
                if _keys(edited.marks) != _keys(version.marks):
                    self._add(view, edited.action, edited.marks)
                return edited.selected
        return None

    def _outline(self, clicks: Clicks, start: Mark | None) -> Array:
        return self._clicker.outline(self._project.model, clicks, start)

    def _toggle_complete(self, view: View, shown: Region) -> None:
        if not (np.less(*shown).all() and np.less_equal(shown[1], self.image.grid.shape).all()):
            raise InputError("That lies outside the image.")
        low, past = region = self.display.region(shown)
        version = view.head.version
        around = [one for one in version.complete if np.less_equal([one[0], past], [low, one[1]]).all()]
        if around:
            left = tuple(other for other in version.complete if other not in around)
            self._add(view, "Took back a complete part", version.marks, complete=left)
        else:
            self._add(view, "Marked a part as complete", version.marks, complete=(*version.complete, region))

    def _approve(self, view: View) -> None:
        """What is on the screen becomes the mask: the accepted lesions, and the proposals that were not rejected."""
        version = view.head.version
        if version.is_approved:
            return
        marks = [*version.marks, *(mark.but(state="accepted") for mark in in_state("proposed", view.marks))]
        scoring: dict[str, Any] = {}
        first_draft = version.first_draft or view.draft_number
        if first_draft and self._draft(first_draft).is_fair_test and (version.in_file is None or version.score):
            score = self._draft(first_draft).score(in_state("accepted", marks))
            scoring = {"score": score, "scored_at": version.scored_at or _now()}
        self._add(view, "Approved", marks, in_file=self._store.next_number(self._key), is_approved=True, **scoring)

    def _add(self, view: View, action: str, marks: Sequence[Mark], **fields: Any) -> None:
        parent = view.head.version
        in_file = self._store.version(self._key, parent.in_file or 0)
        usual = {
            "number": self._store.next_number(self._key),
            "parent": parent.number,
            "action": action,
            "made_at": _now(),
            "marks": tuple(marks),
            "is_approved": bool(parent.in_file) and _keys(in_state("accepted", marks)) == _keys(in_file.accepted),
            "draft": view.draft_number,
            "first_draft": parent.first_draft or view.draft_number,
        }
        self._go_to(parent.model_copy(update=usual | fields), ())

    def _go_to(self, version: Version, undone: tuple[int, ...]) -> None:
        """The mask file changes first. If the program dies in between, the file is read back as a new version."""
        if version.in_file != self._head.version.in_file:
            if self._follow_file():
                raise ConflictError("Another program has changed this mask. Your edits are kept among its versions.")
            if version.in_file is None:
                self._project.mask_files.withdraw(self.number)
            else:
                is_own = version.in_file == version.number
                approved = version if is_own else self._store.version(self._key, version.in_file)
                self._project.mask_files.write(self.number, self.image, approved, self._project.classes)
        self._move_head(version, undone)

    def _move_head(self, version: Version, undone: tuple[int, ...]) -> None:
        head = Head(
            version=version,
            undone=undone,
            changes=self._head.changes + 1,
            lesions=len(version.accepted),
            has_work=bool(version.marks or version.complete),
        )
        self._store.move_head(self._key, head, self._head.version.marks)
        self._head = head

    def _follow_file(self) -> bool:
        """Make a version of the mask file, unless it is as the versions have it. Returns whether one was made."""
        case, grid = self._project.mask_files.look_again(self.number), self.image.grid
        version = self._head.version
        fields: dict[str, Any] = {"number": self._store.next_number(self._key), "parent": None, "made_at": _now()}
        if case.mask is None:
            if version.in_file is None:
                return False
            fields |= {"action": "Found its mask file gone", "in_file": None, "is_approved": False}
        else:
            classes = read_case_classes(case, self._project.classes.labels, grid)
            classes[classes == IGNORED] = 0
            expected = self._store.version(self._key, version.in_file or 0).accepted
            if version.in_file and np.array_equal(classes, class_map(expected, grid)):
                return False
            marks = marks_in(classes, self._project.classes.count, grid, "accepted", "file")
            fields |= {"action": "Read from its mask file", "marks": tuple(marks), "is_approved": True}
            fields["in_file"] = fields["number"]
        self._move_head(version.model_copy(update=fields), ())
        return True

    def _require_same_shape(self) -> None:
        name, shape = f"shape of {self._key!a}", list(self.image.grid.shape)
        known = self._store.setting(name)
        if known == shape:
            return
        if known and (self._store.next_number(self._key) > 1 or self.latest_draft):
            raise InputError(
                f"{self._project.cases[self.number].first_image}: it has changed its size since it was labelled. "
                "Restore it, or give the new image another name."
            )
        with suppress(OSError):  # A full disk need not stop the looking.
            self._store.set_setting(name, shape)


def _keys(marks: Sequence[Mark]) -> set[str]:
    return {mark.key for mark in marks}


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="milliseconds")
