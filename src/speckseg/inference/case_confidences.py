"""A model's confidence that each case holds a lesion, as its prediction folder records it."""

from collections.abc import Sequence
from dataclasses import replace

from speckseg.core.lesion_tables import highest_confidence, large_enough
from speckseg.data.labels.meaning import Labels
from speckseg.data.labels.segment_labels import stands_for
from speckseg.data.layouts.drafts import untouched_predictions
from speckseg.evaluation.pairs import Pair
from speckseg.inference.manifest import Manifest, read_manifest


def with_confidences(pairs: Sequence[Pair], truth: Labels, min_size: float = 0) -> list[Pair]:
    """Unless a prediction is another tool's, or has been changed since: the confidences are then not its own."""
    predictions = [pair.prediction for pair in pairs]
    manifest = read_manifest(predictions[0].parent)
    if manifest is None or untouched_predictions(predictions) != set(predictions):
        return list(pairs)
    return [replace(pair, confidences=_confidences(manifest, pair.prediction.name, truth, min_size)) for pair in pairs]


def _confidences(manifest: Manifest, mask_name: str, truth: Labels, min_size: float) -> tuple[float, ...]:
    """For each class of the truth, that of the mask's surest lesion. Nothing, unless the model knows every class."""
    entry = manifest.masks.get(mask_name)
    if entry is None or entry.lesions is None:
        return ()
    lesions = large_enough(entry.lesions, min_size)
    learnt = manifest.labels.classes
    is_one_class = len(learnt) == len(truth.classes) == 1
    confidences = []
    for true_class in truth.classes:
        names = {predicted.name for predicted in learnt if is_one_class or stands_for(predicted, true_class)}
        if not names:
            return ()
        confidences.append(max(highest_confidence(lesions, name) for name in names))
    return tuple(confidences)
