import numpy as np
import pytest
from annotation_samples import audited, class_maps, truth, write_coco, write_images
from hypothesis import given
from hypothesis import strategies as st
from samples import TINY, save

import speckseg
from speckseg import InputError
from speckseg.data.cases import Case
from speckseg.data.splits import assign_splits

BOTH_OPTIONS = "--missing-masks unlabelled.*--missing-masks healthy"


@pytest.fixture
def partly(tmp_path):
    for number in write_images(tmp_path / "set/images"):
        save(tmp_path / f"pred/f{number}.png", truth(1))
        if number:
            save(tmp_path / f"set/masks/f{number}.png", truth(1))
    return tmp_path / "set"


def test_inspect_and_train_need_to_be_told(partly, cli):
    assert cli("inspect", partly, "--json").json["problems"][0].startswith(str(partly / "images/f0.png"))
    with pytest.raises(InputError, match=BOTH_OPTIONS):
        speckseg.train(partly, partly.parent / "model")
    found = cli("inspect", partly, "--json", "--missing-masks", "unlabelled").json
    assert (found["cases"], found["unlabelled"], found["problems"]) == (3, ["f0"], [])
    assert not class_maps(audited(partly, missing_masks="healthy"))["f0"].any()
    assert "Did you mean 'unlabelled'" in cli("inspect", partly, "--missing-masks", "unlabeled").err


def test_evaluate_needs_to_be_told(partly):
    predictions = partly.parent / "pred"
    with pytest.raises(InputError, match=BOTH_OPTIONS):
        speckseg.evaluate(predictions, partly)
    assert speckseg.evaluate(predictions, partly, missing_masks="unlabelled")["cases"] == 3
    for source, count in ((partly, 1), (partly / "masks", 1), (partly / "images", 4)):
        assert speckseg.evaluate(predictions, source, missing_masks="healthy")["healthy"]["cases"] == count


def test_a_model_learns_from_shapes_and_is_scored_on_its_own_split(tmp_path):
    write_coco(tmp_path / "set")
    speckseg.train(tmp_path / "set", tmp_path / "m", steps=1, config={"patch": [32, 32], "batch_size": 2}, **TINY)
    speckseg.predict(tmp_path / "m", tmp_path / "set", tmp_path / "pred")
    assert speckseg.evaluate(tmp_path / "pred", tmp_path / "m/run/split.csv")["cases"] == 4


def sides(names):
    cases = [Case(name, {}, group=f"like {name}") for name in names]
    return {case.name: case.split for case in assign_splits(cases, None, lambda _: True, is_growing=True)}


@given(st.lists(st.integers(6, 400)), st.lists(st.integers(6, 400)), st.text("abc_", max_size=4))
def test_more_masks_move_no_case_across_the_split(early, late, prefix):
    first = [f"{prefix}{number:03d}" for number in (1, 2, 3, 4, 5, *early)]
    assert list(sides(first[:5]).values()).count("val") == 1
    assert sides(first).items() <= sides({*first, *(f"{prefix}{number:03d}" for number in late)}).items()


def test_a_late_mask_of_a_near_copy_moves_no_case(tmp_path):
    for number in range(12):
        image = np.random.default_rng(number % 6).integers(0, 255, (6, 10), np.uint8).repeat(4, 0).repeat(4, 1)
        save(tmp_path / f"images/{'ab'[number // 6]}{number % 6}x.png", image)
    found = []
    for letter in "ba":
        for number in range(6):
            save(tmp_path / f"masks/{letter}{number}x.png", truth(1))
        found.append({case.name: case.split for case in audited(tmp_path, missing_masks="unlabelled").cases})
    assert found[0].items() < found[1].items()
