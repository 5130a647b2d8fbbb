"""The rival methods by name. Each is fitted to an audit's training cases, and is never stored."""

from collections.abc import Callable
from importlib.util import find_spec

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.image import Image
from speckseg.data.audit.dataset import Audit

type Segmenter = Callable[[Image], tuple[Array, list[Array]]]
"""From an image to its upright class map, and each class's upright probabilities."""


def _fit_threshold(audit: Audit, seed: int) -> Segmenter:
    from speckseg.evaluation.best_threshold import fit_best_threshold

    threshold = fit_best_threshold(audit)

    def segment(image: Image) -> tuple[Array, list[Array]]:
        classes = threshold.mask(image).upright()[0]
        numbers = range(1, len(audit.labels.classes) + 1)
        return classes, [(classes == number).astype(np.float32) for number in numbers]

    return segment


def _fit_forest(audit: Audit, seed: int) -> Segmenter:
    from speckseg.studies.rivals.forest import fit_forest  # scikit-learn is optional.

    return fit_forest(audit, seed).segment


METHODS: dict[str, Callable[[Audit, int], Segmenter]] = {"threshold": _fit_threshold, "forest": _fit_forest}


def require_installed(method: str) -> None:
    if method == "forest" and not find_spec("sklearn"):
        raise InputError(
            "The random forest needs scikit-learn. Run 'pip install scikit-learn', or pick the other rows with --row."
        )
