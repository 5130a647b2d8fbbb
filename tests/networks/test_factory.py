import pytest
import torch
from samples import TINY

from speckseg import InputError, networks

KINDS = [("speck", TINY, 2), ("cfanet", TINY, 2), ("caranet", TINY, 2), ("speck", {"dims": 3}, 3)]


@pytest.mark.parametrize(("name", "options", "dims"), KINDS)
def test_any_size_channels_and_classes(name, options, dims):
    network, space = networks.create(name, 5, 3, **options), (13, 45, 70)[-dims:]
    outputs = network(torch.randn(2, 5, *space))
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    assert [tuple(logits.shape) for logits in outputs] == [(2, 3, *space)] * (4 if name == "caranet" else 1)
    sum(logits.square().mean() for logits in outputs).backward()
    assert all(parameter.grad is not None for parameter in network.parameters())
    assert network.eval()(torch.randn(1, 5, *space)).shape == (1, 3, *space)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("cfanet", {"cfff": False}, "Did you mean 'cff'"),
        ("cfanet", {"cff": "no"}, "not valid"),
        ("caranet", {"dilation": -1}, "not valid"),
        ("caranet", {"dims": 3, "width_twice": True}, "Remove 'width_twice'"),
        ("unet", {"dims": 3}, "use speck or caranet"),
        ("unet", {"cff": False}, "no options"),
        ("unet", {"encoder": "resnet18"}, "takes no encoder"),
        ("transunet", {"encoder": "resnet18"}, "vit_base_r50"),
        ("ccbanet", {"encoder": "test_vit"}, "ResNet"),
    ],
)
def test_settings_that_a_network_lacks_are_named(name, options, cause):
    with pytest.raises(InputError, match=cause):
        networks.create(name, pretrained=False, **options)
