"""The rule that turns one class's probabilities into lesions, and the choice of one for a user's demand."""

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from speckseg.config.section import Share
from speckseg.core.arrays import Array

_SUREST = 1 - 1e-4


class OperatingPoint(BaseModel):
    """Sizes count the voxels of the working grid, so they mean the same at any resolution of the input."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    threshold: float = Field(0.5, gt=0, le=1)
    """The foreground probability from which a voxel is kept."""
    min_voxels: float = Field(0, ge=0)
    min_confidence: Share = 0
    calibration: tuple[float, float, float] | None = None
    """The weights of `confidence_features` in a logistic model. Without them, confidence is the mean probability."""
    sensitivity: Share | None = None
    """On the validation cases, as is the next."""
    false_alarms_per_case: float | None = None

    def confidences(self, mean_probabilities: Array, voxels: Array) -> Array:
        if self.calibration is None:
            return mean_probabilities
        return logistic(confidence_features(mean_probabilities, voxels) @ self.calibration)

    def keeps(self, confidences: Array, voxels: Array) -> Array:
        return (confidences >= self.min_confidence) & (voxels >= self.min_voxels)


def confidence_features(mean_probabilities: Array, voxels: Array) -> Array:
    """(lesions, 3): 1, the logit of the mean probability, and the logarithm of the size."""
    return np.stack([np.ones(len(voxels)), logit(mean_probabilities), np.log1p(voxels)], axis=1)


def logit(probabilities: Array) -> Array:
    bounded = np.clip(probabilities, 1 - _SUREST, _SUREST)
    return np.asarray(np.log(bounded / (1 - bounded)))


def logistic(logits: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))
