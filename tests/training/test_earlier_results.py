import shutil

import numpy as np
import pytest
from samples import save

from speckseg import Image, InputError
from speckseg.core.ownership import RECORD_FILE, OutputFolder
from speckseg.data.labels.meaning import LabelClass, Labels
from speckseg.inference.manifest import Manifest, PredictedCase, read_manifest
from speckseg.io.files import files_behind, write_image
from speckseg.training.job.earlier_results import clear_earlier_results, earlier_results


def corrected_mask(predictions, side=3):
    mask = np.zeros((64, 80), np.uint8)
    mask[:side, :side] = 255
    return save(predictions / min(read_manifest(predictions).masks), mask)


@pytest.mark.parametrize("home", ["run/predictions", "run/fold-1/run/predictions"])
def test_a_corrected_mask_is_set_aside_and_the_rest_goes(frame_model, tmp_path, caplog, home):
    contents = []
    for side in (3, 4):
        mask = corrected_mask(shutil.copytree(frame_model / "run/predictions", tmp_path / home), side)
        contents.append(mask.read_bytes())
        clear_earlier_results(tmp_path, [])
        assert not (tmp_path / home).exists()
    kept = [tmp_path / "run" / name / mask.relative_to(tmp_path / "run") for name in ("corrected", "corrected-2")]
    assert [path.read_bytes() for path in kept] == contents
    assert {path for path in tmp_path.rglob("*") if path.is_file()} == set(kept)
    assert str(tmp_path / "run/corrected-2") in caplog.text
    assert earlier_results(tmp_path) == []


def test_masks_that_may_have_been_corrected_are_kept_too(frame_model, tmp_path):
    predictions = shutil.copytree(frame_model / "run/predictions", tmp_path / "run/predictions")
    names = read_manifest(predictions).masks.keys()
    (predictions / RECORD_FILE).unlink()
    clear_earlier_results(tmp_path, [])
    assert {path.name for path in tmp_path.glob("run/corrected/predictions/*.png")} == names


def test_a_corrected_mask_that_is_trained_on_stays_in_its_place(frame_model, tmp_path):
    mask = corrected_mask(shutil.copytree(frame_model / "run/predictions", tmp_path / "run/predictions"))
    with pytest.raises(InputError, match="this input"):
        clear_earlier_results(tmp_path, [mask])
    assert mask.exists()


def test_a_mask_of_two_files_is_kept_whole(tmp_path):
    predictions = tmp_path / "run/predictions"
    output = OutputFolder(predictions)
    with output.staged("a scan") as scratch:
        write_image(Image(np.zeros((4, 4, 4), np.uint8), np.eye(4)), scratch / "a.mhd")
        labels = Labels(classes=(LabelClass(name="lesion", values=(1,)),))
        Manifest(labels=labels, masks={"a.mhd": PredictedCase(case="a", source="a")}).write(scratch)
    header, voxels = files_behind(predictions / "a.mhd")
    voxels.write_bytes(b"corrected")
    clear_earlier_results(tmp_path, [])
    assert {path.name for path in tmp_path.glob("run/corrected/predictions/*")} == {header.name, voxels.name}
