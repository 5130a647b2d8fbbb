import csv
import json

import numpy as np
import pytest
from samples import AFFINE, TINY, ball, reoriented, save, volume
from scipy import ndimage
from score_samples import DISCS, write_masks

import speckseg
from speckseg import Image, InputError
from speckseg.io.files import write_image


def test_the_summary_is_json_alone_and_keeps_misses_in_the_mean(tmp_path, cli):
    empty = DISCS[0] & False
    write_masks(tmp_path / "truth", [DISCS[0], DISCS[9], empty, empty])
    write_masks(tmp_path / "pred", [empty, DISCS[9], empty, DISCS[1]], value=1)
    summary = cli("evaluate", tmp_path / "pred", tmp_path / "truth", "--json", "-o", tmp_path / "out").json
    assert summary == json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["metrics"]["dice"] == {"mean": 0.5, "ci95": [0, 1], "n": 2}
    assert summary["metrics"]["hd95"]["mean"] == pytest.approx(np.hypot(64, 64) / 2)
    assert (summary["cases"], summary["healthy"]["cases"], summary["healthy"]["with_false_alarms"]) == (4, 2, 1)
    assert [(entry["name"], entry["metrics"]["dice"]["mean"]) for entry in summary["by_size"]] == [
        ("0.1-1%", 0),
        ("over 5%", 1),
    ]
    with (tmp_path / "out/lesions.csv").open() as file:
        assert [row["outcome"] for row in csv.DictReader(file)] == ["missed", "found", "false alarm"]


@pytest.mark.parametrize(
    ("predicted", "true"),
    [
        ("{}.png", "{}_MA.png"),
        ("{}_pred.png", "{}_mask.bmp"),
        ("{}_0000.png", "{}.png"),
        ("{}.png", "{}/seg.png"),
        ("{}/mask.png", "{}.png"),
    ],
)
def test_predictions_pair_by_name(tmp_path, predicted, true):
    scores = speckseg.evaluate(write_masks(tmp_path / "p", DISCS, predicted), write_masks(tmp_path / "t", DISCS, true))
    assert (scores["cases"], scores["metrics"]["dice"]["mean"]) == (len(DISCS), 1)


def test_an_absent_prediction_is_an_error_that_names_it(tmp_path, cli):
    outcome = cli("evaluate", write_masks(tmp_path / "p", DISCS[:11]), write_masks(tmp_path / "t", DISCS[:12]))
    assert outcome.status == 2
    assert "no prediction for 'case11'" in outcome.err


def test_labels_map_both_sides_alike_in_any_orientation(tmp_path):
    truth = volume(0)[1]
    write_image(Image(truth, AFFINE), tmp_path / "t/a.nii.gz")
    write_image(
        reoriented(Image((truth > 0).astype(np.uint8) * 4, AFFINE), (1, 2, 0), (-1, 1, -1)), tmp_path / "p/a.nrrd"
    )

    def dice(**options):
        return {
            name: found["dice"]["mean"]
            for name, found in speckseg.evaluate(tmp_path / "p", tmp_path / "t", **options)["by_class"].items()
        }

    assert dice()["1"] == 0 < dice()["4"] < 1
    assert dice(label="both=1,4") == {"both": 1}
    assert dice(label=1, ignore_label=4) == {"1": 1}


def test_a_prediction_on_another_grid_is_refused_but_pranet_resizes(tmp_path):
    write_masks(tmp_path / "t", [np.kron(DISCS[9], np.ones((2, 2), bool))])
    write_masks(tmp_path / "p", [DISCS[9]])
    with pytest.raises(InputError, match=r"64x64 px.*128x128 px"):
        speckseg.evaluate(tmp_path / "p", tmp_path / "t")
    assert speckseg.evaluate(tmp_path / "p", tmp_path / "t", protocol="pranet")["metrics"]["mdice"]["mean"] > 0.99


def test_probabilities_are_used_and_stretched_by_pranet_only(tmp_path):
    write_masks(tmp_path / "t", DISCS[:3])
    write_masks(tmp_path / "p", [disc & False for disc in DISCS[:3]])
    write_masks(tmp_path / "p/probabilities", DISCS[:3], value=60)
    default = speckseg.evaluate(tmp_path / "p", tmp_path / "t")["metrics"]
    assert [default[name]["mean"] for name in ("dice", "aupr", "froc")] == [0, 1, 1]
    assert speckseg.evaluate(tmp_path / "p", tmp_path / "t", protocol="pranet")["metrics"]["mdice"]["mean"] > 0.99


def test_max_e_takes_the_best_threshold_of_all_cases_and_of_each_size_bin(tmp_path):
    truths = [DISCS[0], DISCS[12]]
    write_masks(tmp_path / "t", truths)
    write_masks(tmp_path / "p", truths)
    # The small lesion fits only at high thresholds, and the large one only at low ones.
    maps = [np.maximum(200 * DISCS[6], 255 * DISCS[0]), np.maximum(50 * DISCS[12], 255 * DISCS[2])]
    for number, levels in enumerate(maps):
        save(tmp_path / f"p/probabilities/case{number}.png", levels.astype(np.uint8))
    summary = speckseg.evaluate(tmp_path / "p", tmp_path / "t", tmp_path / "out", protocol="pranet")
    with (tmp_path / "out/cases.csv").open() as file:
        by_case = [float(row["max_e"]) for row in csv.DictReader(file)]
    assert summary["metrics"]["max_e"]["mean"] == pytest.approx(np.mean(by_case), abs=1e-6)
    assert min(by_case) < 0.9
    assert [entry["metrics"]["max_e"]["mean"] for entry in summary["by_size"]] == pytest.approx([1, 1], abs=1e-3)


def test_an_evaluation_does_not_replace_a_predictions_lesions(frame_model, pictures, tmp_path):
    speckseg.predict(frame_model, pictures, tmp_path)
    with pytest.raises(InputError, match="no evaluation folder"):
        speckseg.evaluate(tmp_path, pictures, tmp_path)


def test_lesions_csv_gives_the_peak_probability(tmp_path):
    write_masks(tmp_path / "t", DISCS[:1])
    write_masks(tmp_path / "p", DISCS[:1])
    write_masks(tmp_path / "p/probabilities", DISCS[:1], value=204)
    speckseg.evaluate(tmp_path / "p", tmp_path / "t", tmp_path / "out")
    with (tmp_path / "out/lesions.csv").open() as file:
        (row,) = csv.DictReader(file)
    assert float(row["peak_probability"]) == pytest.approx(0.8)
    assert "confidence" not in row


def test_predictions_may_be_probability_maps_and_faint_ones_stay_faint(tmp_path):
    write_masks(tmp_path / "t", DISCS[8:11])
    for number, (disc, peak) in enumerate(zip(DISCS[8:11], (255, 100, 1.9), strict=True)):
        save(tmp_path / f"p/case{number}.png", (peak * ndimage.gaussian_filter(disc * 1.0, 1.5)).astype(np.uint8))
    scores = speckseg.evaluate(tmp_path / "p", tmp_path / "t")
    assert scores["lesions"] == {"found": 1, "missed": 2, "false_alarms": 0, "below_minimum_size": 0}
    assert scores["metrics"]["aupr"]["mean"] > 0.8


def test_a_model_is_scored_on_its_own_classes_and_n_counts_cases(volumes, volume_model, tmp_path):
    speckseg.predict(volume_model, volumes, tmp_path / "all")
    assert speckseg.evaluate(tmp_path / "all", volumes)["metrics"]["dice"]["n"] == 10
    speckseg.predict(speckseg.train(volumes, tmp_path / "m", steps=1, label="both=4,1"), volumes, tmp_path / "both")
    assert list(speckseg.evaluate(tmp_path / "both", volumes)["by_class"]) == ["both"]


def test_a_models_class_keeps_its_name_beside_binary_masks(pictures, tmp_path):
    model = speckseg.train(pictures, tmp_path / "m", steps=1, label="aneurysm=255", **TINY)
    speckseg.predict(model, pictures, tmp_path / "p", probabilities=True)
    summary = speckseg.evaluate(tmp_path / "p", pictures)
    assert list(summary["by_class"]) == ["aneurysm"]
    assert summary == speckseg.evaluate(tmp_path / "p", pictures, label="aneurysm=255")
    assert list(speckseg.evaluate(tmp_path / "p", pictures, label="other=255")["by_class"]) == ["other"]


def test_a_similar_name_does_not_stand_in_for_a_missing_prediction(tmp_path):
    for name in ("t/a_left", "t/b_left", "p/a_left", "p/b_right"):
        save(tmp_path / f"{name}.png", DISCS[3])
    with pytest.raises(InputError, match="no prediction for 'b_left'"):
        speckseg.evaluate(tmp_path / "p", tmp_path / "t")


@pytest.mark.parametrize("label", [None, 1])
def test_adam_blanks_treated_aneurysms_on_both_sides(tmp_path, label):
    untreated, treated = (ball((30, 20, 20), (x, 10, 10), 3) for x in (6, 22))
    write_image(Image((untreated + 2 * treated).astype(np.uint8), AFFINE), tmp_path / "t.nii")
    write_image(Image((untreated | treated).astype(np.uint8), AFFINE), tmp_path / "p.nii")
    metrics = speckseg.evaluate(tmp_path / "p.nii", tmp_path / "t.nii", protocol="adam", label=label)["metrics"]
    assert (metrics["dice"]["mean"], metrics["false_positives_per_case"]["mean"]) == (1, 0)
