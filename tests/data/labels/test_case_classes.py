import numpy as np
import pytest
from mask_samples import DISCS, SECOND, mean_score, write_masks
from samples import picture, save

import speckseg
from speckseg import InputError
from speckseg.evaluation.folder import read_evaluation


def write_set_with_second_masks(folder, second):
    write_masks(folder / "set", [picture(seed)[0] for seed in range(6)], save)
    write_masks(folder / "set", DISCS, ending="_mask.png")
    write_masks(folder / "set", second, ending="_mask_1.png")
    return folder / "set"


def test_files_of_separate_lesions_are_joined(tmp_path):
    data = write_set_with_second_masks(tmp_path, [SECOND] * 3)
    predictions = write_masks(tmp_path / "exact", [*(disc | SECOND for disc in DISCS[:3]), *DISCS[3:]])
    summary = speckseg.evaluate(predictions, data, tmp_path / "out")
    assert (mean_score(summary), summary["lesions"]["found"], summary["lesions"]["false_alarms"]) == (1, 9, 0)
    (further,) = read_evaluation(tmp_path / "out")[1].pairs["case0"].further_masks
    assert further.samefile(data / "case0_mask_1.png")


def test_two_readers_of_one_lesion_are_never_merged(tmp_path):
    data = write_set_with_second_masks(tmp_path, [np.roll(DISCS[0], 4, axis=1)])
    cause = "case0_mask_1.png: it outlines the same lesion"
    assert cause in speckseg.inspect(data)["problems"][0]
    with pytest.raises(InputError, match=cause):
        speckseg.evaluate(write_masks(tmp_path / "exact", DISCS), data)
