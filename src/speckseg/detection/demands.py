"""Choose the operating point that meets a user's demand, and put a point into words."""

from collections.abc import Sequence

from speckseg.core.errors import InputError
from speckseg.detection.operating_point import OperatingPoint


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


def describe_limits(point: OperatingPoint) -> str:
    limits = [f"a threshold of {point.threshold:g}"]
    if point.min_voxels:
        limits.append(f"a minimum size of {point.min_voxels:.3g} working voxels")
    if point.min_confidence:
        limits.append(f"a minimum confidence of {point.min_confidence:.2f}")
    return ", ".join(limits)


def describe_point(point: OperatingPoint, label: str) -> str:
    rule = describe_limits(point)
    if point.sensitivity is None:
        return f"'{label}' has {rule}: too few validation cases hold it to fit one."
    return f"With {rule}, the model finds {_figures(point, label)} on its validation cases."


def _figures(point: OperatingPoint, label: str) -> str:
    # Rounded down, so that asking for the figure shown succeeds.
    percent = int(100 * (point.sensitivity or 0) + 1e-9)
    alarms = "an unmeasured number of" if point.false_alarms_per_case is None else f"{point.false_alarms_per_case:.3g}"
    return f"{percent}% of '{label}' at {alarms} false alarms a case"
