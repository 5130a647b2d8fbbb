import pytest
import torch
from samples import TINY

from speckseg import networks
from speckseg.networks.caranet import AxialAttention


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


def test_height_attention_is_width_attention_transposed():
    width, height = AxialAttention("width", 2), AxialAttention("height", 2)
    torch.nn.init.ones_(width.gain)
    height.load_state_dict(width.state_dict())
    x = torch.randn(1, 32, 5, 7)
    weights = torch.einsum("bcyi,bcyj->bij", width.query(x), width.key(x)).sigmoid()
    assert torch.allclose(width(x), x + torch.einsum("bij,bcyj->bcyi", weights, width.value(x)), atol=1e-5)
    assert torch.allclose(height(x), width(x.transpose(2, 3)).transpose(2, 3), atol=1e-5)


@pytest.mark.parametrize(("axis", "other"), [("depth", "jyx"), ("height", "zjx"), ("width", "zyj")])
def test_each_plane_attends_to_the_planes_along_its_axis(axis, other):
    unit = AxialAttention(axis, 3)
    torch.nn.init.ones_(unit.gain)
    x = torch.randn(2, 32, 3, 5, 7)
    own = "zyx"[other.index("j")]
    scores = torch.einsum(f"bczyx,bc{other}->b{own}j", unit.query(x), unit.key(x))
    terms = 4 * 3 * 5 * 7 / scores.shape[-1]
    attended = torch.einsum(f"b{own}j,bc{other}->bczyx", (scores / terms**0.5).sigmoid(), unit.value(x))
    assert torch.allclose(unit(x), x + attended, atol=1e-5)


def test_the_3d_form_takes_the_options():
    def refinement(**options):
        return networks.create("caranet", dims=3, **options).refinements[0]

    def pyramid(**options):
        layers = refinement(**options).pyramid.branches.modules()
        return [layer for layer in layers if isinstance(layer, torch.nn.Conv3d)]

    assert [unit.axis for unit in refinement().axial[2:]] == ["depth", "height", "width"]
    bare = refinement(cfp=False, ara=False)
    assert {key.split(".")[0] for key in bare.state_dict()} == {"head"}
    assert [layer.dilation for layer in pyramid(dilation=4)[::3]] == [(rate,) * 3 for rate in (1, 2, 3, 5)]
    assert [layer.kernel_size for layer in pyramid(asymmetric=True)] == [(3, 1, 1), (1, 3, 1), (1, 1, 3)] * 12
