import pytest


def test_networks_lists_table_5(cli):
    (row,) = cli("networks", "unet", "--classes", 3, "--json").json["networks"]
    assert row["multiply_adds"] == pytest.approx(row["published"]["multiply_adds"], rel=1e-4)
    assert "17,267,393" in cli("networks", "unet").out
