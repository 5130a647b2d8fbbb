import pytest

from speckseg import InputError
from speckseg.api.options import budget_seconds


def test_budgets_need_a_unit():
    assert [budget_seconds(text) for text in ("90s", "10m", "1h30m", "2.5 min", 7)] == [90, 600, 5400, 150, 7]
    for text in ("10", "-1m", "0s", "soon"):
        with pytest.raises(InputError, match="no span of time"):
            budget_seconds(text)
