"""The rule that turns one class's probabilities into lesions, and the choice of one for a user's demand."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from speckseg.errors import InputError
from speckseg.image import Array
from speckseg.planning.plan import Share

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
    means = np.clip(mean_probabilities, 1 - _SUREST, _SUREST)
    return np.stack([np.ones(len(means)), np.log(means / (1 - means)), np.log1p(voxels)], axis=1)


def logistic(logits: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))


def point_for(
    curve: Sequence[OperatingPoint], label: str, sensitivity: float | None, max_false_alarms: float | None
) -> OperatingPoint:
    """`curve` rises in both sensitivity and false alarms."""
    if not curve:
        raise InputError(
            f"The model has no validation curve for '{label}', so it cannot aim at a sensitivity or a limit on false "
            "alarms. Train it again, with more validation cases that hold such lesions."
        )
    enough = [point for point in curve if (point.sensitivity or 0) >= (sensitivity or 0)]
    if not enough:
        raise InputError(
            f"On its validation cases the model finds at most {_figures(curve[-1], label)}. Ask for a lower "
            "--sensitivity, or train longer."
        )
    if max_false_alarms is None:
        return enough[0]
    allowed = [
        point
        for point in enough
        if point.false_alarms_per_case is not None and point.false_alarms_per_case <= max_false_alarms
    ]
    if not allowed:
        raise InputError(
            f"On its validation cases the model comes no nearer than {_figures(enough[0], label)}. Allow more with "
            "--max-false-alarms."
        )
    return allowed[-1]


def describe_point(point: OperatingPoint, label: str) -> str:
    limits = [f"a threshold of {point.threshold:g}"]
    if point.min_voxels:
        limits.append(f"a minimum size of {point.min_voxels:.3g} working voxels")
    if point.min_confidence:
        limits.append(f"a minimum confidence of {point.min_confidence:.2f}")
    rule = ", ".join(limits)
    if point.sensitivity is None:
        return f"'{label}' has {rule}: too few validation cases hold it to fit one."
    return f"With {rule}, the model finds {_figures(point, label)} on its validation cases."


def _figures(point: OperatingPoint, label: str) -> str:
    # Rounded down, so that asking for the figure shown succeeds.
    percent = int(100 * (point.sensitivity or 0) + 1e-9)
    alarms = "an unmeasured number of" if point.false_alarms_per_case is None else f"{point.false_alarms_per_case:.3g}"
    return f"{percent}% of '{label}' at {alarms} false alarms a case"
