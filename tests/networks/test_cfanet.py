import pytest
import torch

from speckseg import networks


@pytest.mark.parametrize(
    ("cff", "ecsa", "count"), [(False, False, 22_248_289), (False, True, 22_281_155), (True, False, 30_212_321)]
)
def test_the_counts_of_cfanets_ablations(cff, ecsa, count):
    with torch.device("meta"):
        network = networks.create("cfanet", pretrained=False, cff=cff, ecsa=ecsa)
    assert sum(parameter.numel() for parameter in network.parameters()) == count
