"""What a person can do to a case. Places are those of the `Display`."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

_MAX_POINTS = 20_000
_MAX_COORDINATE = 200_000

type Index = Annotated[int, Field(ge=0, lt=2**31)]
type _Number = Annotated[int, Field(ge=1, lt=2**31)]
type _Voxel = tuple[Index, Index, Index]
type _Coordinate = Annotated[float, Field(ge=-_MAX_COORDINATE, le=_MAX_COORDINATE)]


class _Edit(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Click(_Edit):
    """Outline a new lesion, or correct the `target`."""

    kind: Literal["click"] = "click"
    voxel: _Voxel
    is_inside: bool = True
    target: str | None = None
    class_number: _Number = 1


class DragBox(_Edit):
    """The same by two corners on one slice, which is across `axis`."""

    kind: Literal["box"] = "box"
    axis: Literal[0, 1, 2] = 0
    corners: tuple[_Voxel, _Voxel]
    target: str | None = None
    class_number: _Number = 1


class Draw(_Edit):
    """A stroke of a brush of this radius or, without one, a polygon."""

    kind: Literal["draw"] = "draw"
    axis: Literal[0, 1, 2] = 0
    index: Index = 0
    points: list[tuple[_Coordinate, _Coordinate]] = Field(min_length=1, max_length=_MAX_POINTS)
    radius: Annotated[float, Field(ge=0, le=_MAX_COORDINATE)] | None = None
    erases: bool = False
    target: str | None = None
    class_number: _Number = 1


class Decide(_Edit):
    kind: Literal["accept", "reject", "remove"]
    target: str
    class_number: _Number | None = None


class ToggleComplete(_Edit):
    """Say that every lesion of a region is marked, or take that back."""

    kind: Literal["complete"] = "complete"
    region: tuple[_Voxel, _Voxel]


class Step(_Edit):
    kind: Literal["approve", "reject the rest", "undo", "redo"]


class Restore(_Edit):
    kind: Literal["restore"] = "restore"
    number: _Number


type MarkEdit = Click | DragBox | Draw | Decide
type Edit = Annotated[Click | DragBox | Draw | Decide | ToggleComplete | Step | Restore, Field(discriminator="kind")]
