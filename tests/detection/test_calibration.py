import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import TINY, ball, picture, write_frames

import speckseg
from speckseg import Image, InputError
from speckseg.core.arrays import axes_with_first
from speckseg.core.boxes import whole_box
from speckseg.core.components import find_components
from speckseg.data.labels.meaning import IGNORED
from speckseg.detection.calibration import fit_curve, fit_point
from speckseg.detection.demands import point_for
from speckseg.detection.operating_point import OperatingPoint
from speckseg.detection.probabilities import ProbabilityMaps
from speckseg.detection.sweep import sweep_case
from speckseg.evaluation.lesion_scores import Matcher
from speckseg.evaluation.records import Masks, Rules
from speckseg.evaluation.sweeps import recall_at
from speckseg.inference.result import Result
from speckseg.model.card import read_card
from speckseg.model.runtimes.onnx_runtime import OnnxRuntime
from speckseg.preprocessing.working_grid import WorkingGrid

SHAPE = (96, 96)
PLACES = [(row, column) for row in range(12, 96, 24) for column in range(12, 96, 24)]


@pytest.fixture(scope="module")
def card(frame_model):
    stored = read_card(frame_model)
    return stored.model_copy(update={"plan": stored.plan.with_settings(patch=(1, *SHAPE))})


def maps_of(probabilities, slice_axis=0):
    """From (depth, height, width, classes)."""
    shape, axes = probabilities.shape[:3], axes_with_first(slice_axis)
    slices = probabilities.astype(np.float32).transpose(axes[0], 3, *axes[1:])
    return ProbabilityMaps.gather(
        slices, shape, WorkingGrid(whole_box(shape), tuple(np.take(shape, axes).tolist()), slice_axis)
    )


def result_of(card, probability, point=None):
    maps = maps_of(probability[None, ..., None])
    own = card.model_copy(update={"operating_points": (point or OperatingPoint(),)})
    return Result(Image(np.zeros((*SHAPE, 3), np.uint8)), maps, own)


def sweeps_of(card, cases):
    return [
        sweep_case(result_of(card, found).maps, truth[None].astype(np.uint8), [find_components(truth[None] == 1)])[0]
        for found, truth in cases
    ]


def curve_of(sweeps):
    return fit_curve(sweeps, fit_point(sweeps, 50))


def overconfident_case(seed):
    """Discs of one size, of which those with the probability p are lesions with the chance p ** 3."""
    random, found, truth = np.random.default_rng(seed), np.zeros(SHAPE), np.zeros(SHAPE, bool)
    for place in PLACES:
        disc, level = ball(SHAPE, place, 4), random.uniform(0.05, 1)
        found[disc], truth[disc] = level, random.random() < level**3
    return found, truth


def haloed_case(halo):
    truth = ball(SHAPE, (40, 40), 8)
    return np.where(truth, 0.99, halo * ball(SHAPE, (40, 40), 14)), truth


@pytest.mark.parametrize(("halo", "threshold"), [(0.75, 0.8), (0.25, 0.5)])
def test_the_threshold_moves_only_as_far_as_dice_gains(card, halo, threshold):
    assert fit_point(sweeps_of(card, [haloed_case(halo)] * 4), 200).threshold == threshold


def test_two_cases_fit_nothing(card):
    sweeps = sweeps_of(card, [haloed_case(0.75)] * 2)
    assert (fit_point(sweeps, 200), curve_of(sweeps)) == (OperatingPoint(), ())


def test_false_alarms_in_healthy_cases_raise_the_threshold(card):
    healthy = 0.65 * ball(SHAPE, (20, 20), 9), np.zeros(SHAPE, bool)
    assert fit_point(sweeps_of(card, [haloed_case(0)] * 3 + [healthy]), 200).threshold == 0.7


def test_ignored_voxels_count_for_nothing(card):
    found, truth = haloed_case(0)
    found[80:90, 80:90], classes = 0.9, truth.astype(np.uint8)
    classes[78:, 78:] = IGNORED
    point = fit_point(sweeps_of(card, [(found, classes)] * 3), 200)
    assert (point.threshold, point.false_alarms_per_case) == (0.5, 0)


@pytest.mark.parametrize("speck_is_lesion", [False, True])
def test_the_minimum_size_drops_specks_unless_one_is_a_lesion(card, speck_is_lesion):
    cases = [haloed_case(0) for _ in range(4)]
    for found, _ in cases:
        found[90:92, 90:92] = 0.99
    cases[0][1][90:92, 90:92] = speck_is_lesion
    point = fit_point(sweeps_of(card, cases), 200)
    result = result_of(card, cases[1][0], point)
    assert len(result.lesions) == 1 + speck_is_lesion
    assert np.count_nonzero(result.mask) == sum(lesion.voxels for lesion in result.lesions)


def test_doubtful_components_are_dropped_if_none_was_a_lesion(card):
    cases = [haloed_case(0) for _ in range(4)]
    for found, _ in cases:
        found[70:90, 70:90] = 0.97
    point = fit_point(sweeps_of(card, [*cases * 10, (np.zeros(SHAPE), np.zeros(SHAPE, bool))]), 200)
    assert (point.threshold, point.sensitivity, point.false_alarms_per_case) == (0.5, 1, 0)
    assert np.array_equal(result_of(card, cases[0][0], point).mask > 0, cases[0][1])


@pytest.mark.parametrize(("diseased", "healthy"), [(10, 1), (40, 0)])
def test_few_or_only_diseased_cases_do_not_make_a_model_blind_to_a_fainter_lesion(card, diseased, healthy):
    lesion, other = ball(SHAPE, (30, 30), 8), ball(SHAPE, (70, 70), 8)
    cases = [(0.99 * lesion + 0.97 * other, lesion)] * diseased + [(np.zeros(SHAPE), np.zeros(SHAPE, bool))] * healthy
    point = fit_point(sweeps_of(card, cases), 200)
    assert np.array_equal(result_of(card, 0.8 * lesion, point).mask > 0, lesion)


def test_a_lesion_that_is_found_alone_is_found_beside_a_clearer_one(card):
    first, second = ball(SHAPE, (30, 30), 8), ball(SHAPE, (70, 70), 8)
    point = fit_point(sweeps_of(card, [(0.99 * first + 0.7 * second, first)] * 3 + [(0.7 * first, first)] * 3), 200)
    assert np.array_equal(result_of(card, 0.99 * first + 0.7 * second, point).mask > 0, first | second)


def test_a_stored_lag_drops_nothing_and_its_count_of_false_alarms_is_not_promised(frame_model, tmp_path):
    stored = json.loads((frame_model / "model.json").read_text())
    lagging = {"max_lag": 0.1, "sensitivity": 1, "false_alarms_per_case": 0}
    older = stored | {"format_version": 4, "operating_points": [lagging], "curves": [[lagging]]}
    (tmp_path / "model.json").write_text(json.dumps(older))
    card = read_card(tmp_path)
    found = 0.99 * ball(SHAPE, (30, 30), 8) + 0.6 * ball(SHAPE, (70, 70), 8)
    assert len(result_of(card, found, card.aimed_at(1, None).operating_points[0]).lesions) == 2
    with pytest.raises(InputError, match="unmeasured number of false alarms"):
        card.aimed_at(None, 0)


def test_the_point_is_fitted_on_what_the_stored_graph_gives(pictures, tmp_path, monkeypatch):
    """The graph's logits are raised, as rounding could do less drastically, so its outlines are too wide at 0.5."""
    call, calls = OnnxRuntime.__call__, []
    monkeypatch.setattr(OnnxRuntime, "__call__", lambda self, patches: calls.append(1) or call(self, patches) + 30)
    speckseg.train(pictures, tmp_path, steps=2, **TINY)
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert len(calls) >= summary["cases"]
    assert summary["metrics"]["lesion_recall"]["mean"] == 1
    assert summary["metrics"]["volume_error"]["mean"] > 5


@pytest.mark.parametrize("limit", ["MOST_MARKED_VOXELS", "MOST_COMPONENTS"])
def test_a_swamped_case_counts_as_missed_and_the_report_says_so(pictures, tmp_path, monkeypatch, limit):
    monkeypatch.setattr(f"speckseg.detection.sweep.{limit}", 0)
    monkeypatch.setattr("speckseg.detection.sweep._MOST_TRUTH_RATIO", 0)
    monkeypatch.setattr(OnnxRuntime, "__call__", lambda self, patches: np.full_like(patches[:, :1], 9))
    speckseg.train(pictures, tmp_path, steps=2, config={"close_up": False}, **TINY)
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert summary["metrics"]["dice"]["mean"] == 0
    assert any("scored as if it had found nothing" in note for note in summary["notes"])


def test_a_flooded_image_finds_nothing(card):
    found, truth = haloed_case(0)
    truth = truth | ball(SHAPE, (80, 80), 4)
    found = np.maximum(found, 0.03)
    assert curve_of(sweeps_of(card, [(found, truth)] * 3))[-1].sensitivity == 0.5
    masks = Masks(found[None] > 0.5, truth[None], Image(truth).grid, found[None].astype(np.float32))
    assert recall_at(Matcher(masks, Rules()).froc_tally(masks.probability), 8) == 0.5


def test_confidence_and_the_curve_hold_on_new_cases(card):
    sweeps = sweeps_of(card, map(overconfident_case, range(60)))
    new = [overconfident_case(seed) for seed in range(100, 160)]

    def outcomes(point):
        lesions = [(lesion, truth) for found, truth in new for lesion in result_of(card, found, point).lesions]
        hits = [truth[round(lesion.centre[1]), round(lesion.centre[0])] for lesion, truth in lesions]
        return np.array([lesion.confidence for lesion, _ in lesions]), np.array(hits)

    confidences, hits = outcomes(unlimited := fit_point(sweeps, 50).model_copy(update={"min_confidence": 0}))
    raw, _ = outcomes(unlimited.model_copy(update={"calibration": None}))
    assert abs(confidences.mean() - hits.mean()) < 0.06 < 0.15 < raw.mean() - hits.mean()
    _, hits = outcomes(point_for(curve_of(sweeps), "disc", 0.9, None))
    assert hits.sum() / sum(truth[place] for _, truth in new for place in PLACES) == pytest.approx(0.9, abs=0.05)
    _, hits = outcomes(point_for(curve_of(sweeps), "disc", None, 0.5))
    assert (~hits).sum() / len(new) == pytest.approx(0.5, abs=0.25)


@given(st.integers(0, 1000))
def test_every_point_of_a_curve_does_what_it_says(card, seed):
    cases = [overconfident_case(seed + number) for number in range(4)]
    curve = curve_of(sweeps_of(card, cases))
    assert (np.diff([(point.sensitivity, point.false_alarms_per_case) for point in curve] or [[]], axis=0) > 0).all()
    for point in curve[::3]:
        marks = np.array(
            [
                (mask[place] > 0, truth[place])
                for found, truth in cases
                for mask in [result_of(card, found, point).mask]
                for place in PLACES
            ]
        )
        assert marks.all(axis=1).sum() / marks[:, 1].sum() == pytest.approx(point.sensitivity)
        assert (marks[:, 0] & ~marks[:, 1]).sum() / len(cases) == point.false_alarms_per_case


@given(st.integers(0, 1000), st.integers(0, 2))
def test_candidates_are_the_likeliest_class_along_any_axis(tmp_path_factory, seed, slice_axis):
    whole = np.random.default_rng(seed).dirichlet([1, 1, 4], (4, 5, 6)).astype(np.float32)[..., :2]
    maps = maps_of(whole, slice_axis).set_aside(tmp_path_factory.getbasetemp() / "maps.npy")()
    for index in (0, 1):
        expected = (whole.sum(axis=3) >= 0.5) & (whole.argmax(axis=3) == index)
        assert maps.components(index, 0.5)[0].flat_indices.tolist() == np.flatnonzero(expected).tolist()


@pytest.fixture
def model_with_curve(frame_model, tmp_path):
    folder = shutil.copytree(frame_model, tmp_path / "model")
    stored = json.loads((folder / "model.json").read_text())
    stored["curves"] = [
        [
            {"min_confidence": 1, "calibration": [0, 0, 0], "sensitivity": 0.3, "false_alarms_per_case": 0.1},
            {"sensitivity": 0.8, "false_alarms_per_case": 1},
            {"threshold": 0.02, "sensitivity": 0.96, "false_alarms_per_case": 5},
        ]
    ]
    (folder / "model.json").write_text(json.dumps(stored))
    return folder


def test_predict_aims_at_a_sensitivity_or_a_limit(model_with_curve, pictures, tmp_path, cli):
    source, areas = next((pictures / "images").iterdir()), []
    for demand in (["--max-false-alarms", 0.5], ["--max-false-alarms", 2], ["--sensitivity", 0.95]):
        outcome = cli("predict", model_with_curve, source, "-o", tmp_path / "out", "--resume", *demand)
        areas.append(np.count_nonzero(speckseg.read_image(tmp_path / "out" / source.name).array))
    assert 0 == areas[0] < areas[1] < areas[2]
    assert "96% of 'lesion' at 5 false alarms a case" in outcome.err


def test_demands_that_validation_did_not_meet_are_refused(model_with_curve):
    model, image = speckseg.load(model_with_curve), picture(0)[0]
    for demand, cause in (
        ({"sensitivity": 0.99}, "at most 96%"),
        ({"sensitivity": 0.9, "max_false_alarms": 2}, "no nearer than 96%"),
        ({"sensitivity": 95}, "such as 0.95"),
        ({"max_false_alarms": float("nan")}, "0 or more"),
    ):
        with pytest.raises(InputError, match=cause):
            model.aimed_at(**demand)
    assert not model.aimed_at(max_false_alarms=0.1).predict(image).lesions
    assert model.predict(image).lesions


def test_training_fits_a_point_and_scores_no_case_with_its_own_fit(tmp_path, monkeypatch):
    from speckseg.training import validation

    sizes, fit = [], validation.fit_points
    monkeypatch.setattr(validation, "fit_points", lambda cases, *rest: sizes.append(len(cases)) or fit(cases, *rest))
    data = write_frames(tmp_path / "data", 10)
    model = speckseg.train(data, tmp_path / "model", steps=40, folds=2, config={"batch_size": 8}, **TINY)
    assert sizes == [4] * 5 + [5] + [4] * 5 + [5, 10]
    (point,) = model.card.operating_points
    assert point.calibration
    assert model.card.curves[0][-1].sensitivity >= point.sensitivity
