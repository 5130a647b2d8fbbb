"""model.json: all that a model needs but its weights. It holds no case name, path, pixel or free text of a header."""

import json
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from speckseg.config.plan import Plan
from speckseg.core.errors import InputError, validation_text
from speckseg.core.progress import log
from speckseg.data.cases import Alignment
from speckseg.data.labels.meaning import Labels
from speckseg.data.series.protocol import Protocol
from speckseg.detection.demands import describe_point, point_for
from speckseg.detection.operating_point import OperatingPoint
from speckseg.model.folder import CARD_FILE, damaged
from speckseg.model.migrations import migrate
from speckseg.model.training_range import TrainingRange

FORMAT_VERSION = 8
MAX_MEMBERS = 100


class ModelCard(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    network: str
    plan: Plan
    labels: Labels
    channels: tuple[str, ...] = Field(min_length=1)
    """The name of each input file."""
    protocols: tuple[Protocol, ...] = ()
    """How each was acquired in training. Empty up to format 6."""
    layers: tuple[int, ...] = ()
    """The channels that are kept of a file that holds several. All, if empty."""
    align: Alignment | None = None
    """How a case's files are brought onto one grid."""
    operating_points: tuple[OperatingPoint, ...]
    """One for each class."""
    curves: tuple[tuple[OperatingPoint, ...], ...] = ()
    """For each class, the points that trade false alarms for sensitivity best. Empty after too few cases."""
    training_range: TrainingRange | None = None
    members: int = Field(1, ge=1, le=MAX_MEMBERS)
    """How many networks the weights hold. Their probabilities are averaged."""
    bears_bfloat16: bool = False
    """Whether the compiled graph may use it. Depthwise layers drift in it, by up to half a point of Dice."""
    weights_digest: str = ""
    graph_digests: dict[str, str] = {}
    """By file name."""
    seed: int
    steps: int
    processes: int
    versions: dict[str, str]
    training_hashes: tuple[str, ...]

    @model_validator(mode="after")
    def _one_point_a_class(self) -> Self:
        if {len(self.operating_points), len(self.curves or self.operating_points)} != {len(self.labels.classes)}:
            raise ValueError("there must be one operating point for each class")
        return self

    @model_validator(mode="after")
    def _one_protocol_a_channel(self) -> Self:
        if len(self.protocols) not in (0, len(self.channels)):
            raise ValueError("there must be one protocol for each channel")
        return self

    def aimed_at(self, sensitivity: float | None, max_false_alarms: float | None) -> Self:
        """With the operating points that met these demands on the validation cases."""
        if sensitivity is None and max_false_alarms is None:
            return self
        is_share = sensitivity is None or 0 < sensitivity <= 1
        if not (is_share and (max_false_alarms or 0) >= 0):
            raise InputError("--sensitivity is a share such as 0.95, and --max-false-alarms is 0 or more.")
        points = []
        for entry, curve in zip(self.labels.classes, self.curves or [()] * len(self.labels.classes), strict=True):
            points.append(point_for(curve, entry.name, sensitivity, max_false_alarms))
            log.info(describe_point(points[-1], entry.name))
        return self.model_copy(update={"operating_points": tuple(points)})


def read_card(folder: Path) -> ModelCard:
    path = folder / CARD_FILE
    if not path.is_file():
        raise InputError(f"{folder}: not a model folder, as it has no {CARD_FILE}. Make one with 'speckseg train'.")
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
        if content["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{path}: it has format {content['format_version']}, and this speckseg reads up to {FORMAT_VERSION}. "
                "Upgrade speckseg."
            )
        migrate(content, folder)
        return ModelCard.model_validate(content)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise damaged(path, validation_text(error) if isinstance(error, ValidationError) else repr(error)) from error
