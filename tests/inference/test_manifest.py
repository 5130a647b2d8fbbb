import csv
import shutil

import pytest
from samples import STORED, picture, save

import speckseg
from speckseg import InputError


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_predict_writes_the_tables_of_measure_and_a_minimum_size_changes_no_mask(frame_model, pictures, tmp_path):
    images, out = sorted(pictures.glob("images/*"))[:4], tmp_path / "out"
    masks = speckseg.predict(frame_model, images, out).masks.values()
    before = [mask.read_bytes() for mask in masks]
    largest = max(float(row["size"]) for row in rows(out / "lesions.csv"))
    assert speckseg.predict(frame_model, images, out, min_size=largest).lesions == 1
    assert [mask.read_bytes() for mask in masks] == before

    speckseg.measure(out, tmp_path / "measured", min_size=largest, pages=False)
    for table in ("cases.csv", "lesions.csv"):
        for predicted, measured in zip(rows(out / table), rows(tmp_path / "measured" / table), strict=True):
            assert measured.items() < predicted.items()
    confidences = sorted(float(row["confidence"]) for row in rows(out / "cases.csv"))
    assert confidences == [0, 0, 0, float(rows(out / "lesions.csv")[0]["confidence"])]


def test_an_earlier_releases_folder_is_added_to_unless_its_table_holds_a_users_work(tmp_path):
    shutil.copytree(STORED / "format-1", tmp_path, dirs_exist_ok=True)
    model, out = speckseg.load(tmp_path / "model"), tmp_path / "predictions"
    new = save(tmp_path / "new/next.png", picture(1)[0])
    table = (out / "lesions.csv").read_text()
    (out / "lesions.csv").write_text(table.replace("False", "False,checked"))
    with pytest.raises(InputError, match="not overwritten"):
        speckseg.predict(model, new, out)

    (out / "lesions.csv").write_text(table)
    speckseg.predict(model, new, out)
    earlier, added = rows(out / "cases.csv")
    assert (earlier["case"], earlier["total_size"], earlier["unit"], added["case"]) == ("disc", "205.0", "px", "next")
