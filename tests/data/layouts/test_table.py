import itertools
import unicodedata

import numpy as np
import openpyxl
import pytest
from samples import save, touch

import speckseg
from speckseg import InputError, read_image
from speckseg.data.layouts.discovery import find_dataset
from speckseg.data.layouts.table import read_table, write_table


@pytest.mark.parametrize("forms", list(itertools.product(["NFC", "NFD"], repeat=3)), ids="-".join)
def test_accents_may_be_stored_in_either_unicode_form(tmp_path, forms):
    in_table, of_folder, of_file = forms
    folder = tmp_path / unicodedata.normalize(of_folder, "Zürich")
    for name in ("Noël.png", "Noël_mask.png"):
        save(folder / unicodedata.normalize(of_file, name), np.zeros((4, 4), np.uint8))
    text = "image,mask\nZürich/Noël.png,Zürich/Noël_mask.png\nZürich/Zoë.png,\n"
    (tmp_path / "cases.csv").write_text(unicodedata.normalize(in_table, text), encoding="utf-8")
    present, missing = read_table(tmp_path / "cases.csv").cases
    assert read_image(present.first_image).array.shape == read_image(present.mask).array.shape
    with pytest.raises(InputError, match="no such file"):
        read_image(missing.first_image)


@pytest.mark.parametrize(
    ("title", "meant"), [("gropu", "group"), ("patinet", "patient"), ("Folds", "fold"), ("maks", "mask")]
)
def test_a_mistyped_column_is_not_passed_over(tmp_path, title, meant):
    (tmp_path / "t.csv").write_text(f"image,{title},folder,patient_age,grade\na.png,1,x,3,2")
    with pytest.raises(InputError, match=f"'{title}'. Did you mean '{meant}'"):
        speckseg.inspect(tmp_path / "t.csv")


CLEAN = "image,mask,group,fold\ni/a.png,m/a.png,p1,0\ni/b.png,m/b.png,p2,1\n"
SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "letter case and spaces": CLEAN.replace("image,mask,group,fold", "Image , MASK,Patient ID,Fold").replace(
        "p1", " P1"
    ),
    "title and empty rows": "Image list\n,,,\n\n" + CLEAN + ",,,\n",
    "a closing total": CLEAN + "Total,2,,\n",
    "a total in another column": CLEAN + ",,Grand total:,2\n",
    "titles with path": CLEAN.replace("image,mask", "image_path,Mask Path"),
    "other titles": CLEAN.replace("image,mask", "filename,ground_truth"),
    "backslashes and decimals": CLEAN.replace("/", "\\").replace(",0\n", ",0.0\n"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_table_reads_as_people_save_it(tmp_path, text):
    (tmp_path / "clean.csv").write_text(CLEAN)
    (tmp_path / "saved.csv").write_bytes(text.encode())
    cases = find_dataset(tmp_path / "saved.csv").cases
    assert cases == find_dataset(tmp_path / "clean.csv").cases
    assert (cases[0].mask, cases[0].group, cases[1].fold) == (tmp_path / "m/a.png", "p1", 1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (b"this,that\na.png,b.png", "no header"),
        (b"image,mask,split\na.png,b.png,later", "line 2: the split is 'later'"),
        (b"image,mask\na.png,b.png\na.png,c.png", "listed 2 times"),
        (b"image,mask,mask\na.png,b.png,c.png", "two columns"),
        (b"image,mask\na,1.png,b.png", "more cells"),
    ],
)
def test_a_faulty_table_names_the_cause(tmp_path, content, cause):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        find_dataset(tmp_path / "t.csv")


def test_a_workbook_reads_as_its_csv(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the study"])
    sheet = book.create_sheet("Cases")
    rows = [["Cases"], [], ["image_id", "image_file", "label", "label_path", "group", "fold"]]
    rows += [[7, "i/a.png", "benign", "m/a.png", "p1", 0], [8, "i/b.png", "benign", "m/b.png", "p2", 1.0]]
    for row in [*rows, ["Total", "=COUNTA(B4:B5)"]]:
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    (tmp_path / "t.csv").write_text(CLEAN)
    assert find_dataset(tmp_path / "t.xlsx").cases == find_dataset(tmp_path / "t.csv").cases
    book.copy_worksheet(sheet)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="'Cases' and 'Cases Copy' each hold a table"):
        find_dataset(tmp_path / "t.xlsx")


def test_a_written_table_keeps_formulas_as_text(tmp_path):
    cases = find_dataset(touch(tmp_path, "images/=1+1.png", "masks/=1+1.png")).cases
    write_table(tmp_path / "t.csv", cases)
    assert "\n'=1+1," in (tmp_path / "t.csv").read_text()
    assert find_dataset(tmp_path / "t.csv").cases == cases


def test_a_split_under_another_title_is_still_the_split(tmp_path):
    (tmp_path / "t.csv").write_text("image,label,Subset\na.png,b.png,Training\nc.png,d.png,test")
    assert [(case.mask.name, case.split) for case in find_dataset(tmp_path / "t.csv").cases] == [
        ("b.png", "train"),
        ("d.png", "test"),
    ]
