from dataclasses import replace

from case_samples import OWNERS, grouped, groups_of, partition, table_cases

from speckseg.data.layouts.discovery import find_dataset
from speckseg.data.layouts.table import write_table
from speckseg.data.patients.groups import describe_groups
from speckseg.data.splits import assign_splits


def test_a_blank_fold_or_split_follows_the_patient(tmp_path):
    cases = table_cases(tmp_path, mrn="aabbcc", fold=["", 0, 1, "", "", ""], split=["", "val", "", "", "test", ""])
    assert [case.fold for case in cases] == [0, 0, 1, 1, None, None]
    assert [case.split for case in cases] == ["val", "val", None, None, "test", "test"]
    blocks = table_cases(tmp_path, split=["train", "", "", "val", ""])
    assert [case.split for case in blocks] == ["train"] * 3 + ["val"] * 2


def test_identifiers_reach_neither_the_training_nor_its_table(tmp_path):
    cases = table_cases(tmp_path, MRN=[f"secret{owner}" for owner in OWNERS])
    write_table(tmp_path / "split.csv", cases)
    training = assign_splits(cases, None, lambda case: True)
    assert "secret" not in (tmp_path / "split.csv").read_text() + str([case.group for case in training])
    assert "secret" not in describe_groups(cases)
    assert groups_of(training) == groups_of(find_dataset(tmp_path / "split.csv").cases) == partition(OWNERS)


def test_the_example_group_names_its_cases():
    cases = grouped([f"k{patient}_{visit}.png" for patient in range(5) for visit in (1, 2)])
    assert "k2_1.png and k2_2.png" in describe_groups(cases)
    assert "patient of its own" in describe_groups([replace(case, group=None) for case in cases])
