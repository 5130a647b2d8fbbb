"""A version: all that a person had decided about a case after one edit."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from speckseg.labelling.marks import Mark, Region, in_state

type Status = Literal["unlabelled", "draft", "partial", "approved"]


class DraftScore(BaseModel):
    """How a draft, as the model made it, compares with the mask that was approved."""

    model_config = ConfigDict(frozen=True)

    dice: float | None
    """None if both are empty."""
    lesions: int
    found: int
    false_alarms: int


class Version(BaseModel):
    model_config = ConfigDict(frozen=True)

    number: int = 0
    """From 1 within its case. 0 is a case that nobody has touched."""
    parent: int | None = None
    """Where undoing leads."""
    action: str = ""
    made_at: str = ""
    marks: tuple[Mark, ...] = Field((), exclude=True)
    """Accepted or rejected. Candidates belong to drafts, so no draft can replace an edit."""
    complete: tuple[Region, ...] = ()
    """The parts in which every lesion is marked."""
    in_file: int | None = None
    """The version whose lesions the mask file holds."""
    is_approved: bool = False
    draft: int | None = None
    """The draft that was on the screen."""
    first_draft: int | None = None
    """The first that was, which is the one that is scored."""
    score: DraftScore | None = None
    scored_at: str = ""

    @property
    def accepted(self) -> list[Mark]:
        return in_state("accepted", self.marks)


class Head(BaseModel):
    """Where a case stands. It is all that the list of cases needs."""

    model_config = ConfigDict(frozen=True)

    version: Version = Version()
    undone: tuple[int, ...] = ()
    changes: int = 0
    """It grows with every edit and every undo, so a tab that has missed one is noticed."""
    lesions: int = 0
    has_work: bool = False


def status_of(head: Head, has_mask: bool, has_draft: bool) -> Status:
    version = head.version
    if has_mask and (version.is_approved or version.in_file is None):
        return "approved"
    if has_mask or head.has_work:
        return "partial"
    return "draft" if has_draft else "unlabelled"
