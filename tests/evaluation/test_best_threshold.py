import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from intensity_samples import BODY, SHAPE, adc, audit_of, lesion, mr, scan, scans
from samples import dice, reoriented

from speckseg.evaluation.best_threshold import fit_best_threshold


def mean_dice(best, pairs):
    return np.mean([dice(best.mask(image).upright()[0] > 0, truth > 0) for image, truth in pairs])


def test_calibrated_values_get_a_raw_level_and_arbitrary_ones_a_standardised_one():
    fixed = fit_best_threshold(audit_of(scans(adc, 8)))
    assert fixed.describe(0).startswith("values below 6")
    assert mean_dice(fixed, scans(adc, 3, seed=1)) > 0.8  # The padding of 0 lies below the level too.
    relative = fit_best_threshold(audit_of(scans(mr, 8)))
    assert relative.describe(0).startswith("values above the tissue's centre plus")
    assert mean_dice(relative, scans(lambda random: mr(random, gains=(50, 50)), 3)) > 0.6


def test_a_noisy_surround_is_not_marked():
    def noisy(random):
        values, mask = adc(random)
        return values + np.abs(random.normal(0, 15, SHAPE)), mask

    pairs = scans(noisy, 6)
    assert mean_dice(fit_best_threshold(audit_of(pairs)), pairs) > 0.8


def test_each_class_gets_its_channel_in_any_voxel_order_and_an_absent_one_nothing():
    def two_channels(random):
        classes = np.where(lesion(random, (2, 3)), 2, lesion(random, (4, 5)))
        return random.normal(100, 3, (*SHAPE, 2)) + np.stack([-40 * (classes == 2), 40 * (classes == 1)], -1), classes

    pairs = scans(two_channels, 4)
    best = fit_best_threshold(audit_of(pairs, classes=3))
    assert [found and (found.channel, found.is_above) for found in best.thresholds] == [(1, True), (0, False), None]
    image, truth = pairs[0]
    assert (best.mask(image).upright()[0] != truth).sum() < 5
    single = fit_best_threshold(audit_of(scans(adc, 4)))
    turned = reoriented(image := scans(adc, 1)[0][0], (2, 0, 1), (1, -1, 1))
    assert np.array_equal(single.mask(turned).upright(), single.mask(image).upright())


def test_healthy_cases_make_the_level_stricter():
    random = np.random.default_rng(0)
    pairs = scans(lambda random: mr(random, gains=(1, 1)), 3)
    healthy = [scan(random.normal(300, 30, SHAPE) * BODY, np.zeros(SHAPE)) for _ in range(12)]
    lenient, strict = (fit_best_threshold(audit_of(cases)).mask(pairs[0][0]) for cases in (pairs, pairs + healthy))
    assert 0 < strict.array.sum() < lenient.array.sum()


@settings(max_examples=5)
@given(st.integers(0, 1000), st.sampled_from([adc, mr]))
def test_the_sketches_foretell_the_exact_dice(seed, simulate):
    pairs = scans(simulate, 3, seed)
    best = fit_best_threshold(audit_of(pairs))
    assert best.thresholds[0].training_dice == pytest.approx(mean_dice(best, pairs), abs=0.04)
