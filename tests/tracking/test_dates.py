from datetime import date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from speckseg.core.errors import InputError
from speckseg.tracking.dates import read_dates

PLAIN = ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%a %d %B %Y", "%Y年%m月%d日"]


def read(*cells):
    return read_dates({f"line {line}": cell for line, cell in enumerate(cells, 2)})


@given(st.dates(date(1970, 1, 1), date(2060, 1, 1)))
def test_plain_spellings_give_the_date_and_others_never_a_wrong_one(day):
    expected = datetime(day.year, day.month, day.day)
    assert read(*(day.strftime(pattern) for pattern in PLAIN)) == [expected] * len(PLAIN)
    for pattern in ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%y-%m-%d", "%d%m%Y"):
        try:
            assert read(day.strftime(pattern)) == [expected]
        except InputError as error:
            assert "could be" in str(error)


def test_months_have_names_in_several_languages_and_spreadsheets_count_days():
    assert set(read("3. März 2024", "3 mars 2024", "3 de marzo de 2024", "3rd March 2024", "45354")) == {
        datetime(2024, 3, 3)
    }


def test_times_are_kept():
    cells = "2024-03-03T14:05:00+01:00", "3 Mar 2024 2:05 PM", "20240303140500", "2024-03-03 14:05:00.000Z"
    assert set(read(*cells)) == {datetime(2024, 3, 3, 14, 5)}


def test_one_plain_date_settles_the_order_of_the_others():
    assert read("01/02/2024", "13/02/2024")[0] == datetime(2024, 2, 1)
    assert read("01/02/2024", "02/13/2024")[0] == datetime(2024, 1, 2)


@pytest.mark.parametrize(
    "cells", [("01/02/2024", "03/04/2024"), ("01/02/2024", "2024-02-13"), ("01/02/2024", "13/02/2024", "02/13/2024")]
)
def test_an_ambiguous_date_is_refused_with_its_line(cells):
    with pytest.raises(InputError, match="line 2: '01/02/2024' could be 2 January 2024 or 1 February 2024"):
        read(*cells)


@pytest.mark.parametrize("cell", ["", "baseline", "2", "2024", "March 2024", "2024-02-30", "2024-03-03 25:00"])
def test_what_is_no_date_is_refused(cell):
    with pytest.raises(InputError, match="is no date"):
        read(cell)
