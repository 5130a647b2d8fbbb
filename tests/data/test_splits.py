from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from case_samples import groups_of, partition, table_cases
from hypothesis import given
from hypothesis import strategies as st
from samples import picture, save

import speckseg
from speckseg import InputError
from speckseg.core.image import Image
from speckseg.data.cases import Case
from speckseg.data.layouts.discovery import find_dataset
from speckseg.data.layouts.table import write_table
from speckseg.data.patients.duplicates import thumbnail
from speckseg.data.splits import assign_splits, require_patients_apart, select_cases, with_groups


def sides_by(key, pairs):
    sides = defaultdict(set)
    for pair in pairs:
        sides[key(pair)].add(pair["split"])
    return sides


@given(
    st.lists(st.integers(0, 9), min_size=2, max_size=60).filter(lambda groups: len(set(groups)) > 1),
    st.sampled_from([None, 0]),
)
def test_no_patient_is_on_both_sides(groups, fold):
    cases = [Case(str(index), {}, group=str(group)) for index, group in enumerate(groups)]
    split = assign_splits(cases, fold, lambda case: True)
    assert {case.split for case in split} == {"train", "val"}
    assert all(len(found) == 1 for found in sides_by(lambda pair: pair["group"], map(vars, split)).values())
    assert sorted(map(str, assign_splits(cases[::-1], fold, lambda case: True))) == sorted(map(str, split))


def test_near_copies_stay_together(tmp_path):
    random = np.random.default_rng(0)
    for scene in range(12):
        image, mask = picture(scene)
        for letter in "abc":
            save(
                tmp_path / "images" / f"{letter * 2}{chr(97 + scene)}.jpg",
                (image * random.uniform(0.8, 1)).astype(np.uint8),
            )
            save(tmp_path / "masks" / f"{letter * 2}{chr(97 + scene)}.png", mask)
    found = speckseg.inspect(tmp_path)
    assert found["split"]["val"]
    assert all(len(sides) == 1 for sides in sides_by(lambda pair: pair["case"][-1], found["pairs"]).values())


def test_a_given_split_that_leaks_is_refused():
    cases = [Case(side, {"image": Path(side)}, group="p1", split=side) for side in ("train", "test")]
    with pytest.raises(speckseg.InputError, match="'p1' has cases in test and train"):
        require_patients_apart(cases, None)


def test_a_fold_is_the_same_cases_in_training_and_prediction(pictures):
    held_out = {pair["case"] for pair in speckseg.inspect(pictures, fold=2)["pairs"] if pair["split"] == "val"}
    assert held_out == {case.name for case in select_cases(find_dataset(pictures).cases, None, 2)}
    assert 2 <= len(held_out) <= 6


@pytest.mark.parametrize(("prefix", "is_refused"), [("patient", True), ("k", False)])
def test_a_given_split_is_refused_for_a_known_patient_and_not_for_a_guess(tmp_path, prefix, is_refused):
    images = [f"{prefix}{patient}_{visit}.png" for patient in range(6) for visit in (1, 2)]
    cases = table_cases(tmp_path, image=images, split=["val"] + ["train"] * 11)
    write_table(tmp_path / "split.csv", cases)
    for found in (cases, find_dataset(tmp_path / "split.csv").cases):
        assert len(groups_of(found)) == 6
        if is_refused:
            with pytest.raises(InputError, match="has cases in train and val"):
                require_patients_apart(found, None)
        else:
            require_patients_apart(found, None)


def test_copies_join_patients_and_blank_slices_do_not():
    random = np.random.default_rng(0)
    pictures = [random.integers(0, 255, (32, 32, 3), np.uint8) for _ in range(12)]
    pictures[2] = (pictures[0] * 0.9).astype(np.uint8)
    pictures[5] = pictures[7] = np.zeros_like(picture(0)[0])
    cases = [Case(str(number), {}, group=f"p{number // 2}") for number in range(12)]
    joined = with_groups(cases, [thumbnail(Image(array)) for array in pictures])
    assert groups_of(joined) == partition("aaaabbccddee")
