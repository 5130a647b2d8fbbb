"""A random forest that classifies each voxel by its filter responses."""

from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from speckseg.core.arrays import Array
from speckseg.core.image import Image
from speckseg.data.audit.dataset import Audit
from speckseg.studies.rivals.filter_bank import FilterBank
from speckseg.studies.rivals.voxel_sample import VoxelSample, sample_voxels

_TREES = 32
_SCREENING_TREES = 6
_MIN_LEAF_VOXELS = 5
_THRESHOLDS = np.arange(2, 50) / 50
_MIN_STORED_VALUES_GAIN_DICE = 0.01
_VOXELS_A_BLOCK = 2**16


@dataclass(frozen=True, eq=False)
class Forest:
    filters: FilterBank
    classifier: RandomForestClassifier
    features: slice
    class_count: int
    threshold: float

    def segment(self, image: Image) -> tuple[Array, list[Array]]:
        responses = self.filters.respond(image)
        by_class = _probabilities(self.classifier, responses.values[self.features].T, self.class_count)
        probabilities = [responses.on_image(values) for values in by_class.T]
        is_lesion = np.sum(probabilities, axis=0) >= self.threshold
        classes = np.zeros(image.grid.shape, np.uint8)
        classes[is_lesion] = 1 + np.argmax([values[is_lesion] for values in probabilities], axis=0)
        return classes, probabilities


def fit_forest(audit: Audit, seed: int) -> Forest:
    """Cross-validation within the training cases sets the threshold, and whether the stored values count."""
    filters = FilterBank.for_data(audit.fingerprint)
    sample = sample_voxels(audit, filters, np.random.default_rng(seed))
    class_count = len(audit.labels.classes)
    features = slice(filters.channels, None)
    dice, threshold = _cross_validate(sample, features, class_count, seed)
    # Stored values help if they are calibrated, as in CT, and mislead if each scanner has its own scale.
    stored_dice, stored_threshold = _cross_validate(sample, slice(None), class_count, seed)
    if stored_dice >= dice + _MIN_STORED_VALUES_GAIN_DICE:
        features = slice(None)
        threshold = stored_threshold
    classifier = _fit(sample.values[:, features], sample.classes, _TREES, seed)
    return Forest(filters, classifier, features, class_count, threshold)


def _fit(values: Array, classes: Array, trees: int, seed: int) -> RandomForestClassifier:
    forest = RandomForestClassifier(trees, min_samples_leaf=_MIN_LEAF_VOXELS, max_samples=0.5)
    return forest.set_params(random_state=seed % 2**32).fit(values, classes)


def _cross_validate(sample: VoxelSample, features: slice, class_count: int, seed: int) -> tuple[float, float]:
    """The best mean Dice and its threshold, when each half of the patients is predicted from the other."""
    probability = np.zeros(len(sample.classes), np.float32)
    values = sample.values[:, features]
    for half in np.unique(sample.halves):
        is_held_out = sample.halves == half
        is_fitted = is_held_out if is_held_out.all() else ~is_held_out  # One patient has no other half.
        classifier = _fit(values[is_fitted], sample.classes[is_fitted], _TREES // 2, seed)
        probability[is_held_out] = _probabilities(classifier, values[is_held_out], class_count).sum(axis=1)
    return max((sample.mean_dice(probability >= threshold), float(threshold)) for threshold in _THRESHOLDS)


def _probabilities(classifier: RandomForestClassifier, values: Array, class_count: int) -> Array:
    """(voxels, classes), without the background. Most voxels get no vote from the first trees, and skip the rest."""
    probabilities = np.zeros((len(values), 1 + class_count), np.float32)
    is_lesion = classifier.classes_ > 0
    for start in range(0, len(values), _VOXELS_A_BLOCK):
        block = np.ascontiguousarray(values[start : start + _VOXELS_A_BLOCK])
        votes = sum(tree.predict_proba(block, check_input=False) for tree in classifier.estimators_[:_SCREENING_TREES])
        open_voxels = np.flatnonzero(np.asarray(votes)[:, is_lesion].any(axis=1))
        if len(open_voxels):
            places = np.ix_(start + open_voxels, classifier.classes_)
            probabilities[places] = classifier.predict_proba(block[open_voxels])
    return probabilities[:, 1:]
