import pytest
import torch
from safetensors.torch import save_file
from samples import TINY

from speckseg import InputError, networks
from speckseg.networks.caranet import AxialAttention


def test_the_coarse_map_has_its_own_loss_and_is_part_of_the_prediction():
    network, image = networks.create(coarse_head=True, **TINY), torch.randn(2, 3, 64, 64)
    fine, coarse = network(image)
    with torch.no_grad():
        network.coarse_head.bias += 2
    assert all(torch.allclose(new, old + 2, atol=1e-4) for new, old in zip(network(image), (fine, coarse), strict=True))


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


def test_height_attention_is_width_attention_transposed():
    width, height = AxialAttention("width"), AxialAttention("height")
    torch.nn.init.ones_(width.gain)
    height.load_state_dict(width.state_dict())
    x = torch.randn(1, 32, 5, 7)
    weights = torch.einsum("bcyi,bcyj->bij", width.query(x), width.key(x)).sigmoid()
    assert torch.allclose(width(x), x + torch.einsum("bij,bcyj->bcyi", weights, width.value(x)), atol=1e-5)
    assert torch.allclose(height(x), width(x.transpose(2, 3)).transpose(2, 3), atol=1e-5)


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
