import pytest

import speckseg
from speckseg.networks.cost import network_cost


def test_networks_lists_table_5(cli):
    (row,) = cli("networks", "unet", "--classes", 3, "--json").json["networks"]
    assert row["multiply_adds"] == pytest.approx(row["published"]["multiply_adds"], rel=1e-4)
    assert "17,267,393" in cli("networks", "unet").out


def test_the_stored_counts_are_the_networks_own():
    listed = {row["name"]: (row["parameters"], row["multiply_adds"]) for row in speckseg.network_costs()["networks"]}
    assert listed == {name: network_cost(name, 3, 1, 512) for name in listed}
