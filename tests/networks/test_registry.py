"""What every registered network must do."""

import numpy as np
import pytest
import timm
import torch
from samples import STORED
from torch import nn

from speckseg import networks
from speckseg.detection.operating_point import OperatingPoint
from speckseg.model.card import read_card
from speckseg.model.runtimes.onnx_runtime import OnnxRuntime
from speckseg.model.runtimes.openvino_runtime import OpenVinoRuntime, has_bfloat16
from speckseg.model.runtimes.torch_runtime import has_native_bfloat16, load_network
from speckseg.model.saving import save_model
from speckseg.networks.registry import NETWORKS
from speckseg.training.losses.segmentation import total_loss
from speckseg.training.speed.fast_layers import fast_layers


@pytest.fixture(autouse=True)
def shallow(monkeypatch):
    create = timm.create_model
    monkeypatch.setattr(
        timm, "create_model", lambda name, **given: create(name, **given | ({"depth": 1} if "vit" in name else {}))
    )


def small(name, dims):
    """The plan's settings for the network on a tiny encoder."""
    takes_any = dims == 2 and NETWORKS[name].encoder and name != "transunet"
    options = {"coarse_encoder": "test_resnet"} if name == "ds-transunet" else {}
    return {"network": name, "encoder": "test_resnet" if takes_any else None, "network_options": options}


def create_small(name, channels, classes, dims=2):
    settings = small(name, dims)
    options = settings["network_options"]
    return networks.create(name, channels, classes, encoder=settings["encoder"], pretrained=False, dims=dims, **options)


def two_class_targets(dims):
    targets = torch.zeros(2, 2, 29, 45)
    targets[0, 0, 4:26, 2:20] = targets[0, 1, 4:26, 26:44] = targets[1, 1, 2:24, 2:20] = targets[1, 0, 6:, 24:42] = 1
    if dims == 2:
        return targets
    volumes = torch.zeros(2, 2, 7, 8, 8)
    volumes[:, :, 1:] = targets[:, :, None, ::4, ::6]
    return volumes


@pytest.mark.parametrize(("name", "dims"), [*((name, 2) for name in NETWORKS), ("caranet", 3)])
def test_the_contract(name, dims, tmp_path):
    network, loss = create_small(name, 5, 2, dims), NETWORKS[name].loss
    targets = two_class_targets(dims)
    space = tuple(targets.shape[2:])
    images = torch.cat([3 * targets, torch.zeros(2, 3, *space)], 1) + 0.3 * torch.randn(2, 5, *space)
    learning_rate = 3 * NETWORKS[name].learning_rate if dims == 2 else 0.03
    optimiser = torch.optim.Adam(network.parameters(), learning_rate, fused=True)
    # A bottleneck of a few rectified units can start shut, and a bias before a norm has no effect.
    unreached = {key for key, tensor in network.named_parameters() if tensor.ndim > 1 and min(tensor.shape[:2]) > 4}
    for step in range(150):
        outputs = network(images)
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        assert {logits.shape for logits in outputs} == {targets.shape}
        predicted = (outputs[0] > 0) & (outputs[0] == outputs[0].amax(1, keepdim=True))
        if not unreached and 2 * (predicted * targets).sum() / (predicted.sum() + targets.sum()) > 0.8:
            break
        optimiser.zero_grad()
        total_loss(loss, outputs, targets, None, False).backward()
        optimiser.step()
        assert all(parameter.grad is not None for parameter in network.parameters())
        unreached = {key for key in unreached if not network.get_parameter(key).grad.any()}
        # CCBANet's inside and outside branches wait, by design, until its side maps are sure of something.
        assert not unreached or step == 0 or name == "ccbanet"
    else:
        pytest.fail(f"It does not overfit one batch, or never reaches {unreached}.")

    card = read_card(STORED / "format-1/model")
    view = {"patch": (1, *space)} if dims == 2 else {"patch": space, "view": "patches"}
    plan = card.plan.with_settings(**small(name, dims) | view | {"channels": 5, "windows": ((),) * 5})
    labels = card.labels.model_copy(update={"classes": card.labels.classes * 2})
    save_model(
        tmp_path,
        network,
        card.model_copy(update={"plan": plan, "labels": labels, "operating_points": (OperatingPoint(),) * 2}),
    )
    with torch.no_grad():
        expected = network.eval()(images)
        assert torch.equal(load_network(read_card(tmp_path), tmp_path / "weights.safetensors")(images), expected)
    exported = OnnxRuntime(tmp_path / "network.onnx")(images.numpy())
    assert np.abs(exported - expected.numpy()).max() < 1e-3 * max(1, expected.abs().max())
    if has_bfloat16():
        compiled = OpenVinoRuntime(tmp_path / "network.onnx", 2)(images.numpy())
        assert np.abs(compiled - exported).mean() < 0.03 * np.abs(exported).mean()


@pytest.mark.parametrize("name", [name for name in NETWORKS if name not in ("speck", "caranet")])
def test_each_convolutions_fast_gradient_is_right(name):
    """oneDNN's bfloat16 kernels have been wrong for unusual layers on small maps, which a loss curve hides."""
    with torch.device("meta"):
        network, layers = create_small(name, 3, 1), {}
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d):
                layer.register_forward_hook(
                    lambda layer, given, _: layers.update({(str(layer), given[0].shape): layer})
                )
        network(torch.empty(2, 3, 64, 96))
    unusual = {key: one for key, one in layers.items() if (one.dilation, one.groups, one.stride) != ((1, 1), 1, (1, 1))}
    # The plain layers on the smallest maps stand for the other plain ones.
    smallest = dict(sorted(layers.items(), key=lambda item: item[0][1].numel())[:3])
    assert smallest
    for (_, shape), layer in (unusual | smallest).items():
        layer.to_empty(device="cpu").to(memory_format=torch.channels_last).reset_parameters()
        features = torch.randn(shape).to(memory_format=torch.channels_last)
        exact = torch.autograd.grad(layer(features).square().sum(), layer.weight)[0]
        with torch.autocast("cpu", torch.bfloat16, has_native_bfloat16(torch.device("cpu"))), fast_layers(layer):
            output = layer(features)
        assert (
            torch.autograd.grad(output.float().square().sum(), layer.weight)[0] - exact
        ).norm() < 0.05 * exact.norm()
