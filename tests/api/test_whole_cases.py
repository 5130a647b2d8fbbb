import csv
import shutil

import numpy as np
import pytest
from samples import save
from score_samples import DISCS, write_masks

import speckseg
from speckseg.inference.manifest import read_manifest

EMPTY = np.zeros((64, 64), bool)


def test_maps_give_an_auc_and_the_table_gives_the_figures_again(tmp_path):
    write_masks(tmp_path / "truth", [DISCS[0], DISCS[5], EMPTY, EMPTY])
    for number, level in enumerate((100, 250, 200, 60)):
        save(tmp_path / f"maps/case{number}.png", (np.linspace(0.8, 1, 64) * DISCS[4] * level).astype(np.uint8))
    found = speckseg.evaluate(tmp_path / "maps", tmp_path / "truth", tmp_path / "out")["whole_cases"]
    assert [found[name]["mean"] for name in ("sensitivity", "specificity", "auc")] == [0.5, 0.5, 0.75]
    assert found["ranked_by"] == "peak_probability"
    with (tmp_path / "out/totals.csv").open() as file:
        rows = [(row["predicted_load"], row["true_load"], row["true_lesions"]) for row in csv.DictReader(file)]
    assert rows == [("0.0", "13.0", "1"), ("113.0", "149.0", "1"), ("113.0", "0.0", "0"), ("0.0", "0.0", "0")]


def test_the_minimum_size_holds_for_both_sides(tmp_path):
    speck = np.roll(DISCS[0], 25, 0)
    write_masks(tmp_path / "truth", [DISCS[5] | speck, speck, EMPTY])
    write_masks(tmp_path / "masks", [DISCS[5], EMPTY, speck])
    summary = speckseg.evaluate(tmp_path / "masks", tmp_path / "truth", min_size=20)
    assert [summary["whole_cases"][key] for key in ("true_positives", "left_out", "true_negatives")] == [1, 1, 1]
    assert summary["agreement"]["load"]["icc"]["mean"] == summary["agreement"]["count"]["icc"]["mean"] == 1


@pytest.mark.parametrize("ranked_by", ["confidence", "peak_probability"])
def test_a_models_confidences_rank_only_its_own_masks(frame_model, pictures, tmp_path, ranked_by):
    predictions = shutil.copytree(frame_model / "run/predictions", tmp_path / "run/predictions")
    healthy, diseased = list(read_manifest(predictions).masks)[:2]
    shutil.copy(pictures / "masks" / diseased, save(tmp_path / "truth" / healthy, np.zeros((64, 80), bool)).parent)
    if ranked_by != "confidence":
        shutil.copy(tmp_path / "truth" / healthy, predictions)
    assert speckseg.evaluate(predictions, tmp_path / "truth")["whole_cases"]["ranked_by"] == ranked_by
