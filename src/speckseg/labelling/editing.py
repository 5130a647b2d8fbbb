"""What an edit does to a case's marks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from speckseg.core.arrays import Array, axes_with_first
from speckseg.core.errors import InputError
from speckseg.core.sorted_indices import is_among
from speckseg.labelling.display import Display
from speckseg.labelling.drawing import polygon_voxels, stroke_voxels, with_neighbours
from speckseg.labelling.edits import Click, Decide, DragBox, Draw, MarkEdit
from speckseg.labelling.marks import Clicks, Mark, Voxel, in_state, voxels_of


@dataclass(frozen=True, eq=False)
class Edited:
    action: str
    marks: list[Mark]
    """The decided ones."""
    selected: Mark | None


class Editor:
    """Accepted marks never overlap. To correct a candidate is to accept it."""

    def __init__(self, marks: Sequence[Mark], display: Display, outline: Callable[[Clicks, Mark | None], Array]):
        """`marks` include the candidates on the screen. `outline` gives the voxels that prompts and a start mean."""
        self._marks = marks
        self._display = display
        self._grid = display.grid
        self._outline = outline

    def apply(self, edit: MarkEdit) -> Edited:
        target = next((mark for mark in self._marks if mark.key == edit.target), None)
        if edit.target is not None and target is None:
            raise InputError("That lesion is no longer there.")
        match edit:
            case Click():
                return self._outlined(self._with_click(edit, target), target, edit.class_number)
            case DragBox():
                return self._outlined(Clicks(box=self._solid_box(edit)), target, edit.class_number)
            case Draw(erases=True):
                return self._erased(self._drawn(edit), target)
            case Draw():
                return self._painted(self._drawn(edit), target, edit.class_number)
            case Decide():
                assert target is not None
                return self._decided(edit, target)

    def _decided(self, edit: Decide, target: Mark) -> Edited:
        if edit.kind == "remove" and target.is_decided:
            return Edited("Removed a lesion", self._replacing({target.key: None}), None)
        if edit.kind == "accept":
            mark = target.but(state="accepted", class_number=edit.class_number or target.class_number)
            action = "Changed a class" if target.state == "accepted" else "Accepted a lesion"
            return self._yielding(action, mark, target)
        mark = target.but(state="rejected")
        return Edited("Rejected a lesion", self._replacing({target.key: mark}), mark)

    def _with_click(self, click: Click, target: Mark | None) -> Clicks:
        voxel = self._upright(click.voxel)
        earlier = target.clicks if target else Clicks()
        inside = [other for other in earlier.inside if other != voxel]
        outside = [other for other in earlier.outside if other != voxel]
        (inside if click.is_inside else outside).append(voxel)
        return Clicks(inside=tuple(inside), outside=tuple(outside), box=earlier.box)

    def _solid_box(self, drag: DragBox) -> tuple[Voxel, Voxel]:
        """A box on one slice reaches as far through the slices as it is wide."""
        corners = np.sort([self._upright(corner) for corner in drag.corners], axis=0)
        across = list(axes_with_first(drag.axis)[1:])
        mean_side = ((np.ptp(corners, axis=0) + 1) * self._grid.spacing)[across].mean()
        reach = int(mean_side / 2 / self._grid.spacing[drag.axis])
        corners[:, drag.axis] += (-reach, reach)
        first, last = np.clip(corners, 0, np.subtract(self._grid.shape, 1)).tolist()
        return tuple(first), tuple(last)

    def _outlined(self, clicks: Clicks, target: Mark | None, class_number: int) -> Edited:
        is_new_box = not (clicks.inside or clicks.outside)
        voxels = self._outline(clicks, None if is_new_box else target)
        if not len(voxels):
            raise InputError("No lesion is left there. Reject it, or draw it with the brush.")
        if target:
            return self._yielding("Corrected a lesion", target.but(voxels, state="accepted", clicks=clicks), target)
        mark = Mark.of(voxels, class_number=class_number, state="accepted", origin="click", clicks=clicks)
        return self._yielding("Outlined a lesion", mark, None)

    def _yielding(self, action: str, mark: Mark, earlier: Mark | None) -> Edited:
        """Accept the mark in place of the earlier one, without the voxels that other lesions hold."""
        voxels = mark.voxels
        others = [other for other in in_state("accepted", self._marks) if other is not earlier]
        taken = voxels_of(other for other in others if other.overlaps(voxels))
        free = voxels[~is_among(voxels, taken)]
        if not len(free):
            raise InputError("That lies wholly within another lesion. Use the brush to give a part its own class.")
        mark = mark.but(free)
        return Edited(action, self._replacing({(earlier or mark).key: mark}), mark)

    def _drawn(self, draw: Draw) -> Array:
        if draw.index >= self._grid.shape[draw.axis]:
            raise InputError("The image has no such slice.")
        place = self._grid, draw.axis, draw.index, np.array(draw.points)
        voxels = polygon_voxels(*place) if draw.radius is None else stroke_voxels(*place, draw.radius)
        if not len(voxels):
            raise InputError("That lies outside the image.")
        return self._display.flat(voxels)

    def _painted(self, voxels: Array, target: Mark | None, class_number: int) -> Edited:
        """The stroke joins the lesions of its class that it touches, and takes voxels from those of other classes."""
        touched = self._touched(with_neighbours(voxels, self._grid), target)
        alike = [mark for mark in touched if mark.class_number == class_number]
        whole = np.union1d(voxels, voxels_of(alike))
        if alike:
            mark = min(alike, key=lambda mark: mark.origin != "model").but(whole, state="accepted", clicks=Clicks())
        else:
            mark = Mark.of(whole, class_number=class_number, state="accepted", origin="drawing")
        cut = [other for other in touched if other.class_number != class_number and other.overlaps(voxels)]
        changes = {other.key: _without(other, voxels) for other in cut} | dict.fromkeys(one.key for one in alike)
        return Edited("Painted", self._replacing(changes | {(alike[0] if alike else mark).key: mark}), mark)

    def _erased(self, voxels: Array, target: Mark | None) -> Edited:
        changes: dict[str, Mark | None] = {}
        for mark in self._touched(voxels, target):
            rejected = None if mark.origin == "drawing" else mark.but(state="rejected")
            changes[mark.key] = _without(mark, voxels) or rejected
        selected = changes.get(target.key, target) if target else None
        return Edited("Erased", self._replacing(changes), selected)

    def _touched(self, voxels: Array, target: Mark | None) -> list[Mark]:
        """A faint candidate counts only while it is selected, or a stroke could accept it by accident."""
        solid = [mark for mark in self._marks if mark.state in ("accepted", "proposed") or mark is target]
        return [mark for mark in solid if mark.state != "rejected" and mark.overlaps(voxels)]

    def _replacing(self, changes: dict[str, Mark | None]) -> list[Mark]:
        """The decided marks, with these in the place of those keys."""
        marks = {mark.key: mark for mark in self._marks if mark.is_decided} | changes
        return list({mark.key: mark for mark in marks.values() if mark}.values())

    def _upright(self, voxel: Voxel) -> Voxel:
        if np.greater_equal(voxel, self._grid.shape).any():
            raise InputError("That lies outside the image.")
        return self._display.voxel(voxel)


def _without(mark: Mark, voxels: Array) -> Mark | None:
    left = mark.voxels[~is_among(mark.voxels, voxels)]
    return mark.but(left, state="accepted", clicks=Clicks()) if len(left) else None
