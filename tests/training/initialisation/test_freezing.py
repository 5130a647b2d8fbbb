import pytest
import torch

from speckseg import networks
from speckseg.training.initialisation.freezing import freeze_first_layers


@pytest.mark.parametrize("encoder", ["test_convnext", "test_efficientnet", "test_resnet"])
@pytest.mark.parametrize("stride", [0, 4, 8])
def test_freezing_covers_the_levels_up_to_the_stride_and_no_more(encoder, stride):
    network = networks.create(encoder=encoder, pretrained=False)
    freeze_first_layers(network, stride)
    backbone = network.encoder.backbone
    trains = [level.requires_grad for level in backbone(torch.zeros(2, 3, 64, 64))]
    assert trains == [own > stride for own in backbone.feature_info.reduction()]
