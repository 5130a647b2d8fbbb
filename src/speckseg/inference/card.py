"""model.json: all that a model needs but its weights. It holds no case name, path or pixel."""

import json
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from speckseg.datasets.labels import Labels
from speckseg.errors import InputError
from speckseg.inference.doubts import TrainingRange
from speckseg.planning.plan import Plan, validation_text

FORMAT_VERSION = 2
MAX_MEMBERS = 100
CARD_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
ONNX_FILE = "network.onnx"
RUN_FOLDER = "run"
CHECKPOINT_FILE = "checkpoint.safetensors"
SPLIT_FILE = "split.csv"


class ModelCard(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: int
    network: str
    plan: Plan
    labels: Labels
    channels: tuple[str, ...] = Field(min_length=1)
    """The name of each input file."""
    layers: tuple[int, ...] = ()
    """The channels that are kept of a file that holds several. All, if empty."""
    thresholds: tuple[float, ...]
    """For each class, the foreground probability from which a voxel is kept."""
    training_range: TrainingRange | None = None
    members: int = Field(1, ge=1, le=MAX_MEMBERS)
    """How many networks the weights hold. Their probabilities are averaged."""
    bears_bfloat16: bool = False
    """Whether the compiled graph may use it. Depthwise layers drift in it, by up to half a point of Dice."""
    weights_digest: str = ""
    seed: int
    steps: int
    processes: int
    versions: dict[str, str]
    training_hashes: tuple[str, ...]

    @model_validator(mode="after")
    def _one_threshold_a_class(self) -> Self:
        if len(self.thresholds) != len(self.labels.classes):
            raise ValueError("there must be one threshold for each class")
        return self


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
        return ModelCard.model_validate(content)
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(path, validation_text(error) if isinstance(error, ValidationError) else repr(error)) from error


def damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path}: missing or damaged ({cause}). Copy the model folder again.")
