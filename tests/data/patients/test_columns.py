import pytest
from case_samples import OWNERS, groups_of, partition, table_cases

from speckseg import InputError
from speckseg.data.layouts.discovery import find_dataset
from speckseg.data.layouts.table import write_table
from speckseg.data.splits import require_patients_apart


@pytest.mark.parametrize(
    "title", ["MRN", "participant_id", "PatientName", "Patienten-ID", "ID del paciente", "患者ID", "case_id", "Kennung"]
)
def test_a_column_of_patients_is_found(tmp_path, title):
    others = {"patient_sex": ["F", "M"] * 12, "patient_age": range(40, 64), "site": [f"S{n // 4}" for n in range(24)]}
    cases = table_cases(tmp_path, **others, **{title: [f"X{owner}" for owner in OWNERS]})
    assert groups_of(cases) == partition(OWNERS)


def test_traits_are_no_patients(tmp_path):
    traits = {"Geschlecht": ["w", "m"] * 12, "wiek": [40 + owner for owner in OWNERS], "site_id": sorted(OWNERS)}
    assert len(groups_of(table_cases(tmp_path, **traits, mm=[f"1.{owner + 1}" for owner in OWNERS]))) == 24


def test_a_studys_arm_gives_way_to_its_patients(tmp_path):
    cases = table_cases(tmp_path, group=["control", "treated"] * 12, subject=OWNERS)
    assert groups_of(cases) == partition(OWNERS)


@pytest.mark.parametrize(
    ("cells", "owners"),
    [
        (["a", "", "", "b", "", "c"], "aaabbc"),
        (["a", "", "", "", "", "b"], "aaaaab"),
        (["a", "a", "b", "", "", "", ""], "aabcdef"),
        (["a", "n/a", "n/a", "b"], "abcd"),
        (["P01", "p1", "007", "7.0", "70", "1-01", "11"], "aabbcde"),
    ],
)
def test_merged_cells_unknowns_and_spellings(tmp_path, cells, owners):
    assert groups_of(table_cases(tmp_path, patient=cells)) == partition(owners)


def test_a_split_that_parts_a_merged_cell_is_refused(tmp_path):
    cases = table_cases(tmp_path, patient=["a", "", "b", ""], split=["train", "val", "train", "train"])
    with pytest.raises(InputError, match="'a' has cases in train and val"):
        require_patients_apart(cases, None)


def test_test_cases_without_a_group_stay_apart_in_a_stored_split(tmp_path):
    cases = table_cases(tmp_path, group=["a", "b", "c", "", ""], split=["train", "val", "train", "test", "test"])
    write_table(tmp_path / "split.csv", cases[::-1])
    assert len(groups_of(cases)) == len(groups_of(find_dataset(tmp_path / "split.csv").cases)) == 5


def test_a_column_of_studies_does_not_hide_the_patients_in_the_paths(tmp_path):
    images = [f"patient{number // 4}_{number}.png" for number in range(24)]
    cases = table_cases(tmp_path, image=images, study_uid=[f"1.2.{number // 2}" for number in range(24)])
    assert groups_of(cases) == partition(number // 4 for number in range(24))
