import copy

import pytest
import torch
from safetensors.torch import save_file
from samples import TINY
from torch.nn import functional

from speckseg import InputError, networks
from speckseg.inference.torch_runtime import TorchRuntime
from speckseg.networks.caranet import AxialAttention
from speckseg.training.fast_layers import fast_layers
from speckseg.training.losses import edge_weights, total_loss

KINDS = [("speck", TINY, 2), ("cfanet", TINY, 2), ("caranet", TINY, 2), ("speck", {"dims": 3}, 3)]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(("name", "options", "dims"), KINDS)
def test_any_size_channels_and_classes(name, options, dims):
    network, space = networks.create(name, 5, 3, **options), (13, 45, 70)[-dims:]
    outputs = network(torch.randn(2, 5, *space))
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    assert [tuple(logits.shape) for logits in outputs] == [(2, 3, *space)] * (4 if name == "caranet" else 1)
    sum(logits.square().mean() for logits in outputs).backward()
    assert all(parameter.grad is not None for parameter in network.parameters())
    assert network.eval()(torch.randn(1, 5, *space)).shape == (1, 3, *space)


@pytest.mark.parametrize("encoder", ["test_resnet", "test_convnext", "test_vit"])
@pytest.mark.parametrize("name", ["speck", "cfanet", "caranet"])
def test_any_kind_of_encoder(name, encoder):
    network = networks.create(name, 1, encoder=encoder, pretrained=False).eval()
    assert network(torch.randn(1, 1, 50, 90)).shape == (1, 1, 50, 90)


def test_a_swin_encoder_takes_any_size():
    network = networks.create("speck", 1, encoder="swin_tiny_patch4_window7_224", pretrained=False).eval()
    assert network(torch.randn(1, 1, 50, 90)).shape == (1, 1, 50, 90)


def test_caranets_ablations():
    def build(**options):
        torch.manual_seed(0)
        return networks.create("caranet", **TINY, **options).eval()

    def count(network):
        return sum(parameter.numel() for parameter in network.parameters())

    def pyramid(**options):
        layers = build(**options).refinements[0].pyramid.branches.modules()
        return [layer for layer in layers if isinstance(layer, torch.nn.Conv2d)]

    assert count(build()) - count(build(cfp=False)) == 3 * 4_144
    assert count(build()) - count(build(ara=False)) == 3 * 12_802
    for dilation, rates in {0: [1, 1, 1, 1], 8: [1, 3, 5, 9], 32: [1, 9, 17, 33]}.items():
        assert [layer.dilation[0] for layer in pyramid(dilation=dilation)[::3]] == rates
    assert [layer.kernel_size for layer in pyramid(asymmetric=True)] == [(3, 1), (1, 3)] * 12
    assert [unit.axis for unit in build(width_twice=True).refinements[0].axial[2:]] == ["width", "width"]
    for options in ({"cfp": False, "ara": False}, {"asymmetric": True, "dilation": 32}):
        assert build(**options)(torch.randn(1, 3, 40, 70)).shape == (1, 1, 40, 70)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("cfanet", {"cfff": False}, "Did you mean 'cff'"),
        ("cfanet", {"cff": "no"}, "not valid"),
        ("caranet", {"dilation": -1}, "not valid"),
        ("unet", {"cff": False}, "no options"),
        ("unet", {"encoder": "resnet18"}, "takes no encoder"),
        ("transunet", {"encoder": "resnet18"}, "vit_base_r50"),
        ("ccbanet", {"encoder": "test_vit"}, "ResNet"),
    ],
)
def test_settings_that_a_network_lacks_are_named(name, options, cause):
    with pytest.raises(InputError, match=cause):
        networks.create(name, pretrained=False, **options)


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


def test_height_attention_is_width_attention_transposed():
    width, height = AxialAttention("width"), AxialAttention("height")
    torch.nn.init.ones_(width.gain)
    height.load_state_dict(width.state_dict())
    x = torch.randn(1, 32, 5, 7)
    weights = torch.einsum("bcyi,bcyj->bij", width.query(x), width.key(x)).sigmoid()
    assert torch.allclose(width(x), x + torch.einsum("bij,bcyj->bcyi", weights, width.value(x)), atol=1e-5)
    assert torch.allclose(height(x), width(x.transpose(2, 3)).transpose(2, 3), atol=1e-5)


def test_the_losses_follow_the_papers_formulas():
    logits, targets = torch.randn(2, 1, 40, 50), torch.zeros(2, 1, 40, 50)
    targets[:, :, 5:20, 10:22] = 1
    p, weights = logits.sigmoid(), 1 + 5 * (functional.avg_pool2d(targets, 31, 1, 15) - targets).abs()
    assert torch.allclose(edge_weights(targets), weights, atol=1e-5)

    def total(values):
        return values.sum((1, 2, 3))

    entropy = total(weights * functional.binary_cross_entropy(p, targets, reduction="none")) / total(weights)
    iou = (total(weights * p * targets) + 1) / (total(weights * (p + targets - p * targets)) + 1)
    assert total_loss("structure", [logits] * 4, targets, None, False).item() == pytest.approx(
        4 * (entropy + 1 - iou).mean().item(), rel=1e-5
    )
    plain = functional.binary_cross_entropy(p, targets) + 1 - iou.mean()
    weighted = total_loss("structure-plain-ce", [logits] * 3, targets, None, False, (0.6, 0.2))
    assert weighted.item() == pytest.approx(1.8 * plain.item(), rel=1e-5)
    soft_dice = 2 * total(p * targets) / total(p**2 + targets**2)
    assert total_loss("soft-dice", [logits], targets, None, False).item() == pytest.approx(
        1 - soft_dice.mean().item(), rel=1e-5
    )


@pytest.mark.parametrize("name", ["dice-ce", "soft-dice", "structure", "structure-plain-ce", "area-boundary"])
def test_ignored_voxels_get_no_gradient(name):
    logits, weights = torch.randn(2, 2, 8, 8, requires_grad=True), torch.ones(2, 1, 8, 8)
    weights[..., :4] = 0
    total_loss(name, [logits, 2 * logits, -logits], torch.rand(2, 2, 8, 8) / 2, weights, True).backward()
    assert not logits.grad[..., :4].any()
    assert logits.grad[..., 4:].all()


def test_weights_that_cannot_be_downloaded_name_the_ways_out():
    with pytest.raises(InputError, match=r"could not be downloaded.*--encoder-weights.*--no-pretrained"):
        networks.create("speck", encoder="test_resnet.r160_in1k")


def test_local_weights_load_and_another_networks_are_refused(tmp_path):
    import timm

    source = timm.create_model("test_resnet")
    save_file(source.state_dict(), tmp_path / "w.safetensors")
    network = networks.create("speck", encoder="test_resnet", encoder_weights=tmp_path / "w.safetensors")
    assert torch.equal(network.encoder.backbone.layer1[0].conv1.weight, source.layer1[0].conv1.weight)
    with pytest.raises(InputError):
        networks.create("speck", encoder="test_efficientnet", encoder_weights=tmp_path / "w.safetensors")
