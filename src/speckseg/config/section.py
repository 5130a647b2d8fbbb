"""What the plan's sections share. Triples run (depth, height, width)."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Axis = Literal[0, 1, 2]
Side = Annotated[int, Field(ge=1, le=4096)]
Share = Annotated[float, Field(ge=0, le=1)]


class Section(BaseModel):
    """A field's default is what a model means that was stored before the field existed."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
