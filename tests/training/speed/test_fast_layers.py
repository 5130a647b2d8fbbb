import copy

import pytest
import torch
from samples import TINY

from speckseg import networks
from speckseg.model.runtimes.torch_runtime import TorchRuntime
from speckseg.training.speed.fast_layers import fast_layers

KINDS = [("speck", TINY, 2), ("cfanet", TINY, 2), ("caranet", TINY, 2), ("speck", {"dims": 3}, 3)]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(("name", "options", "dims"), KINDS)
@pytest.mark.parametrize("side", [32, 64, 128])
def test_the_fast_path_gives_sane_gradients(name, options, dims, side):
    network = networks.create(name, 1, **options)
    runtime = TorchRuntime(copy.deepcopy(network), "cpu", dims)
    image = torch.randn(8, 1, *[side // (4 if dims == 3 else 1)] * dims)
    outputs = network(image)
    (outputs[0] if isinstance(outputs, tuple) else outputs).square().mean().backward()
    with fast_layers(runtime.network):
        runtime.forward(image.numpy())[0].square().mean().backward()
    largest = [max(p.grad.abs().max() for p in model.parameters()) for model in (network, runtime.network)]
    assert all(parameter.grad.isfinite().all() for parameter in runtime.network.parameters())
    assert 0.1 < largest[1] / largest[0] < 10


@pytest.mark.parametrize(("kernel", "stride", "side"), [(3, 2, 9), (5, 1, 8), (5, 2, 7), (5, 2, 8), (7, 1, 3)])
def test_fast_depthwise_gradients_are_exact(kernel, stride, side):
    layer = torch.nn.Conv2d(6, 6, kernel, stride, kernel // 2, groups=6)
    image = torch.randn(2, 6, side, side + 3, requires_grad=True)

    def gradients():
        return torch.autograd.grad(layer(image).square().sum(), [image, layer.weight, layer.bias])

    with fast_layers(layer):
        assert "forward" in vars(layer)
        fast = gradients()
    assert all(torch.allclose(a, b, atol=1e-3) for a, b in zip(fast, gradients(), strict=True))
