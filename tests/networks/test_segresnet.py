import torch

import speckseg


def test_segresnet_has_the_parameters_of_monai_and_takes_any_size():
    network = speckseg.networks.create("speckseg.networks.segresnet:SegResNet", in_channels=4, classes=3)
    assert sum(parameter.numel() for parameter in network.parameters()) == 1_176_843
    assert network(torch.zeros(1, 4, 5, 9, 12)).shape == (1, 3, 5, 9, 12)
