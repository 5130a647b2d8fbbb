import pytest
from score_samples import boxes, metrics, score


def test_a_healthy_case_has_false_alarms_and_nothing_else():
    assert metrics(boxes((1, 3), (9, 12)), boxes()) == {"false_positives_per_case": 2}


def test_a_large_hit_does_not_hide_small_misses():
    found = metrics(boxes((0, 40), (75, 77)), boxes((0, 40), (50, 51), (55, 56), (60, 61)))
    assert found["dice"] > 0.9
    assert [found[f"lesion_{name}"] for name in ("recall", "precision", "f1", "dice")] == pytest.approx(
        [1 / 4, 1 / 2, 1 / 3, 1 / 5]
    )


def test_splits_and_merges():
    split, whole = boxes((0, 4), (6, 10)), boxes((0, 10))
    found = metrics(split, whole)
    assert (found["lesion_f1"], found["lesion_dice"]) == (1, pytest.approx(16 / 18))
    found = metrics(whole, split)
    assert (found["lesion_f1"], found["lesion_dice"]) == (1, pytest.approx(8 / 14))


def test_minimum_size_and_merge_distance():
    truth, predicted = boxes((0, 10), (12, 13)), boxes((0, 10), (40, 41))
    assert metrics(predicted, truth)["lesion_recall"] == 0.5
    assert metrics(predicted, truth, merge_distance=3)["lesion_recall"] == 1
    (row,), lesions = score(predicted, truth, min_size=17)
    assert (row.metrics["lesion_recall"], row.metrics["false_positives_per_case"]) == (1, 0)
    assert [lesion.outcome for lesion in lesions] == ["found", "below minimum size"]
