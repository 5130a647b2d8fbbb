"""What the app and its training process tell each other, as lines of JSON."""

from pydantic import BaseModel

from speckseg.training.job.record import JobOptions

MODELS_FOLDER = "models"
UNFINISHED_FOLDER = ".partial-model"
TRAINING_SET_FOLDER = ".partial-training-set"
LOG_FILE = "training.log"


class TrainingRequest(BaseModel):
    source: str
    options: JobOptions
    channels: list[str]
    """The names by which the cases' files were found."""
    device: str
    afresh: bool = False
    """Whether to leave the last model aside."""


class TrainingNews(BaseModel):
    stage: str = ""
    expected_s: float | None = None
    """How long the stage takes, if that is known."""
    problem: str = ""
