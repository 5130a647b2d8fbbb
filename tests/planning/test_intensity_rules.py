from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from intensity_samples import (
    adc,
    airless_ct,
    audit_of,
    mr,
    one_scanner_mr,
    scans,
    standardised_mr,
    subtraction_mr,
    suv,
    z_map,
)

from speckseg.core.image import Image
from speckseg.model.training_range import TrainingRange, doubts
from speckseg.planning.planner import make_plan
from speckseg.training.job.plan import _inherited_windows


@cache
def scaled(simulate, factor, dtype=float):
    def rescaled(random):
        values, mask = simulate(random)
        return (values * factor).astype(dtype), mask

    return rescaled


@cache
def planned(simulate, count=12, seed=0):
    """What a card would hold."""
    data = audit_of(scans(simulate, count, seed)).fingerprint
    return SimpleNamespace(plan=make_plan(data, {}, 1), training_range=TrainingRange.of(data.cases))


def window_of(*arguments):
    return planned(*arguments).plan.preprocessing.windows[0]


@pytest.mark.parametrize(
    ("simulate", "lows", "highs"),
    [
        (z_map, (-8, -4), (1.5, 4)),
        (suv, (-1, 0.5), (4, 8)),
        (airless_ct, (-200, -100), (110, 250)),
        (scaled(adc, 1e-6), (-0.001, 0.0004), (0.0012, 0.002)),
    ],
)
def test_calibrated_values_get_a_window_around_the_deciding_level(simulate, lows, highs):
    low, high = window_of(simulate, 20)
    assert lows[0] <= low <= lows[1]
    assert highs[0] <= high <= highs[1]


@settings(max_examples=2)
@given(seed=st.integers(0, 1000), count=st.integers(8, 12))
@pytest.mark.parametrize("simulate", [mr, one_scanner_mr, standardised_mr, subtraction_mr])
def test_mr_stays_standardised_however_well_its_cases_agree(simulate, seed, count):
    assert window_of(simulate, count, seed) == ()


def test_8_bit_images_stay_standardised():
    def clipped_suv(random):
        values, mask = suv(random)
        return np.minimum(20 * values, 255), mask

    assert window_of(scaled(clipped_suv, 1, np.uint16), 20)
    assert not window_of(scaled(clipped_suv, 1, np.uint8), 20)


@pytest.mark.parametrize(
    ("simulate", "other"),
    [(z_map, adc), (airless_ct, scaled(mr, 0.3, np.uint16)), (scaled(adc, 1e-6), adc), (suv, scaled(suv, 3000))],
)
def test_another_scale_is_doubted_and_fine_tuning_drops_the_window(simulate, other):
    card = planned(simulate, 20)
    alike, unlike = scans(simulate, 3, seed=1), scans(other, 3)
    assert not any(doubts(image, card.plan, card.training_range) for image, _ in alike)
    older_range = card.training_range.model_copy(update={"values": ()})
    assert not doubts(alike[0][0], card.plan, older_range)
    assert all("same units?" in doubts(image, card.plan, card.training_range)[0] for image, _ in unlike)
    assert _inherited_windows(card, audit_of(alike).fingerprint) == {"windows": card.plan.preprocessing.windows}
    assert not _inherited_windows(card, audit_of(unlike).fingerprint)


def test_a_model_of_airless_ct_takes_a_crop_with_air():
    card = planned(airless_ct, 3)
    image, _ = scans(airless_ct, 1)[0]
    with_air = image.array.copy()
    with_air[:, :4] = -1000
    assert not doubts(Image(with_air, image.affine), card.plan, card.training_range)


def test_only_a_level_that_spares_the_surround_starts_the_network():
    ((channel, level, direction),) = planned(z_map).plan.network.threshold_prior
    assert (channel, round(level), direction) == (0, -2, -1)
    assert planned(scaled(adc, 1e-6)).plan.network.threshold_prior == planned(mr).plan.network.threshold_prior == ()
