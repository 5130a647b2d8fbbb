import itertools
import unicodedata

import numpy as np
import pytest
from samples import save

from speckseg import InputError, read_image
from speckseg.data.layouts.table import read_table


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
