"""Drafts from the boxes and points of annotation files."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from speckseg.core.errors import InputError
from speckseg.core.image import Image
from speckseg.core.sorted_indices import is_among
from speckseg.data.annotations.files import read_sheet
from speckseg.data.annotations.prompts import case_prompts
from speckseg.data.cases import Case
from speckseg.data.labels.case_classes import read_case_classes
from speckseg.data.labels.meaning import LabelClass, Labels
from speckseg.data.labels.missing import marks_without_outline
from speckseg.data.names import folded
from speckseg.labelling.clicking import Clicker
from speckseg.labelling.drafts import Draft, ProjectModel
from speckseg.labelling.marks import Clicks, Mark, marks_in, voxels_of


def marked_classes(cases: Iterable[Case], labels: Labels | None) -> Labels | None:
    """A class for each name that the cases mark with a box or a point alone, unless `labels` have set it aside."""
    names: dict[str, str] = {}
    for case in cases:
        for shape in marks_without_outline(case, labels):
            names.setdefault(folded(shape.name), shape.name)
    classes = [
        LabelClass(name=names[name], values=(number,), segments=(name,)) for number, name in enumerate(sorted(names), 1)
    ]
    return Labels(classes=tuple(classes)) if classes else None


@dataclass(frozen=True)
class AnnotationDrafter:
    class_numbers: dict[str, int]
    """By folded name."""
    labels: Labels
    model: ProjectModel | None

    @property
    def maker(self) -> str:
        return f"annotation {self.model.digest if self.model else ''}"

    def draft(self, case: Case, image: Image, clicker: Clicker) -> Draft:
        """The outlines that the annotation has, and one for each of its boxes and points."""
        assert case.prompt_file is not None
        marks, warnings = [], []
        if read_sheet(case.prompt_file).drawn:
            classes = read_case_classes(case.with_masks([case.prompt_file]), self.labels, image.grid)
            marks = marks_in(classes, len(self.labels.classes), image.grid, "proposed", "annotation")
        for prompt in case_prompts(case.with_masks(()), image.space_shape):
            if class_number := self.class_numbers.get(folded(prompt.class_name)):
                box = ((0, *prompt.box[0]), (0, *prompt.box[1])) if prompt.box else None
                clicks = Clicks(inside=tuple((0, *point) for point in prompt.inside), box=box)
                count = len(marks)
                with suppress(InputError):
                    voxels = clicker.outline(self.model, clicks)
                    if len(free := voxels[~is_among(voxels, voxels_of(marks))]):
                        fields = {"class_number": class_number, "state": "proposed", "origin": "annotation"}
                        marks.append(Mark.of(free, clicks=clicks, **fields))
                if len(marks) == count:
                    row, column = (prompt.box or prompt.inside)[0]
                    warnings.append(f"The '{prompt.class_name}' at x {column}, y {row} gave no outline of its own.")
        return Draft(maker=self.maker, marks=tuple(marks), warnings=tuple(warnings))
