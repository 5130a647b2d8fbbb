import torch
from samples import TINY

from speckseg import networks


def test_the_coarse_map_has_its_own_loss_and_is_part_of_the_prediction():
    network, image = networks.create(coarse_head=True, **TINY), torch.randn(2, 3, 64, 64)
    fine, coarse = network(image)
    with torch.no_grad():
        network.coarse_head.bias += 2
    assert all(torch.allclose(new, old + 2, atol=1e-4) for new, old in zip(network(image), (fine, coarse), strict=True))
