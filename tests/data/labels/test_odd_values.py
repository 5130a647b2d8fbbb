import json

import numpy as np
import pytest
from mask_samples import DISCS, EMPTY, FLAT_SHAPE, SECOND, mean_score, write_masks, write_values
from samples import ball, picture, save

import speckseg
from speckseg import InputError


def test_inverted_masks_are_refused_on_either_side_and_one_among_many(tmp_path):
    exact, inverted = (
        write_masks(tmp_path / "exact", DISCS),
        write_masks(tmp_path / "inverted", [~disc for disc in DISCS]),
    )
    for predictions, truth in ((exact, inverted), (inverted, exact)):
        with pytest.raises(InputError, match="black on white"):
            speckseg.evaluate(predictions, truth)
    with pytest.raises(InputError, match=r"case5\.png: it is lit in every corner"):
        speckseg.evaluate(exact, write_masks(tmp_path / "one", [*DISCS[:5], ~DISCS[5]]))


def test_tiles_that_a_lesion_fills_and_flooded_predictions_are_ordinary(tmp_path):
    tiles = write_masks(tmp_path / "tiles", [*DISCS[:3], ball(FLAT_SHAPE, (0, 0), 60), ~DISCS[0], ~EMPTY])
    assert mean_score(speckseg.evaluate(tiles, tiles)) == 1
    flooded = speckseg.evaluate(write_values(tmp_path / "flood", [~EMPTY] * 6), write_masks(tmp_path / "truth", DISCS))
    assert mean_score(flooded) == pytest.approx(2 * DISCS[0].sum() / (DISCS[0].sum() + EMPTY.size))


@pytest.mark.parametrize(("usual", "strays"), [(1, (2, 3)), (255, (1, 128)), (1, (7, 255))])
def test_stray_values_make_no_class_and_are_named(tmp_path, usual, strays):
    masks = [disc * np.uint8(usual) for disc in DISCS]
    masks[2][50, 50], masks[2][18, 20] = strays
    truth = write_values(tmp_path / "set/masks", masks)
    write_masks(tmp_path / "set/images", [picture(seed)[0] for seed in range(6)], save)
    for predictions in (truth, write_masks(tmp_path / "exact", DISCS)):
        summary = speckseg.evaluate(predictions, truth)
        assert (list(summary["by_class"]), mean_score(summary)) == (["lesion"], 1)
        assert "case2.png), 2 voxels with the rare values" in summary["notes"][0]
    assert "case2.png" in speckseg.inspect(tmp_path / "set")["notes"][0]


def test_a_rare_class_stays_and_a_tiny_one_is_asked_about(tmp_path):
    rare = write_values(tmp_path / "rare", [DISCS[0] + 2 * SECOND, *DISCS[1:]])
    summary = speckseg.evaluate(rare, rare, tmp_path / "out")
    assert list(summary["by_class"]) == ["1", "2"]
    assert "a class that few masks hold: 2" in (tmp_path / "out/report.html").read_text()
    assert json.loads((tmp_path / "out/summary.json").read_text())["notes"] == summary["notes"]
    speck = ball(FLAT_SHAPE, (50, 50), 1.5)
    for name, first in {"beside": DISCS[0] + 2 * speck, "alone": 2 * ball(FLAT_SHAPE, (50, 50), 0)}.items():
        tiny = write_values(tmp_path / name, [first, *DISCS[1:]])
        with pytest.raises(InputError, match=r"case0\.png: . of its voxels hold 2.*--ignore-label 2"):
            speckseg.evaluate(tiny, tiny)
        assert speckseg.evaluate(tiny, tiny, label=[1, 2])["by_class"]["2"]["lesion_recall"]["mean"] == 1


@pytest.mark.parametrize("radius", [1, 8])
def test_255_beside_1_is_asked_about(tmp_path, radius):
    lesion, margin = ball(FLAT_SHAPE, (30, 30), radius), ball(FLAT_SHAPE, (30, 30), radius + 2)
    truth = write_values(tmp_path / "truth", [np.where(lesion, 1, 255 * margin)] * 3)
    predictions = write_masks(tmp_path / "predictions", [margin] * 3)
    with pytest.raises(InputError, match="--ignore-label 255"):
        speckseg.evaluate(predictions, truth)
    assert mean_score(speckseg.evaluate(predictions, truth, ignore_label=255)) == 1
