"""The larger encoder on frames: when it is chosen, what of it trains, and its 8-bit graph."""

import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from samples import TINY, dice, picture, write_pictures

import speckseg
from speckseg import InputError, networks
from speckseg.training.freezing import freeze_first_layers

LARGE, LIGHT = "convnext_tiny.fb_in22k_ft_in1k", "efficientnet_b0.ra_in1k"
DENSE = {"encoder": "test_convnext", "pretrained": False}


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    return write_pictures(tmp_path_factory.mktemp("frames"), 5, shape=(400, 400), radii=(30, 40))


@pytest.fixture(scope="module")
def eight_bit_model(pictures, tmp_path_factory):
    folder = tmp_path_factory.mktemp("eight_bit_model")
    speckseg.train(pictures, folder, steps=60, config={"eight_bit": True, "frozen_stride": 4}, **DENSE)
    return folder


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"budget": "9m"}, (LIGHT, 320, 0, False)),
        ({"budget": "10m"}, (LARGE, 224, 8, True)),
        ({"budget": "2h"}, (LARGE, 352, 0, True)),
        ({"budget": "1m", "encoder": LARGE}, (LARGE, 224, 8, True)),
        ({"budget": "30m", "encoder": LIGHT}, (LIGHT, 320, 0, False)),
        ({"budget": "30m", "pretrained": False}, (LIGHT, 320, 0, False)),
        ({"budget": "30m", "network": "cfanet"}, ("resnet34.tv_in1k", 256, 0, False)),
    ],
)
def test_the_budget_picks_the_encoder_unless_the_user_does(frames, options, expected):
    plan = speckseg.inspect(frames, device="cpu", **options)["plan"]
    assert (plan["encoder"], plan["patch"][1], plan["frozen_stride"], plan["eight_bit"]) == expected


def test_smaller_lesions_keep_the_larger_frame(tmp_path):
    data = write_pictures(tmp_path, 5, shape=(400, 400), radii=(8, 10))
    plan = speckseg.inspect(data, budget="30m", device="cpu")["plan"]
    assert (plan["view"], plan["encoder"], plan["patch"][1]) == ("frames", LIGHT, 320)


def test_a_weights_file_is_taken_for_the_light_encoder_at_any_budget(frames, tmp_path, monkeypatch):
    def refuse(source, **_):
        raise InputError(source.name)

    monkeypatch.setattr("speckseg.networks.encoder.timm_model", refuse)
    with pytest.raises(InputError, match=LIGHT):
        speckseg.train(frames, tmp_path / "model", budget="30m", encoder_weights=tmp_path / "own.safetensors")


@pytest.mark.parametrize("encoder", ["test_convnext", "test_efficientnet", "test_resnet"])
@pytest.mark.parametrize("stride", [0, 4, 8])
def test_freezing_covers_the_levels_up_to_the_stride_and_no_more(encoder, stride):
    network = networks.create(encoder=encoder, pretrained=False)
    freeze_first_layers(network, stride)
    backbone = network.encoder.backbone
    trains = [level.requires_grad for level in backbone(torch.zeros(2, 3, 64, 64))]
    assert trains == [own > stride for own in backbone.feature_info.reduction()]


def test_frozen_layers_end_as_they_began(eight_bit_model, pictures, tmp_path):
    speckseg.train(pictures, tmp_path, steps=1, config={"frozen_stride": 4}, **DENSE)
    late, early = (load_file(folder / "weights.safetensors") for folder in (eight_bit_model, tmp_path))
    same = {name.split(".")[2] for name in late if "backbone" in name and torch.equal(late[name], early[name])}
    assert same == {"stem_0", "stem_1", "stages_0"}


def test_the_8_bit_graph_is_used_and_is_close(eight_bit_model):
    image, truth = picture(99)
    fast, exact = (speckseg.load(eight_bit_model, "cpu", precision=each).predict(image) for each in ("auto", "float32"))
    assert 0 < np.abs(fast.probabilities - exact.probabilities).max() < 0.05
    assert dice(fast.mask > 0, truth) > 0.7


@pytest.mark.parametrize("folder_stays", [True, False])
def test_many_frames_get_the_masks_of_single_ones(eight_bit_model, tmp_path, folder_stays):
    model = speckseg.load(shutil.copytree(eight_bit_model, tmp_path / "model"), "cpu")
    if not folder_stays:
        (tmp_path / "model/network-8bit.onnx").write_bytes(b"another training's")
    images = write_pictures(tmp_path / "data", 50) / "images"
    for case, mask in speckseg.predict(model, images, tmp_path / "out").masks.items():
        assert np.array_equal(speckseg.read_image(mask).array, model.predict(images / f"{case}.png").mask)


def test_a_missing_8_bit_graph_is_named(eight_bit_model, tmp_path):
    shutil.copytree(eight_bit_model, tmp_path / "copy", ignore=shutil.ignore_patterns("*8bit*", "run"))
    with pytest.raises(InputError, match=r"network-8bit\.onnx: missing"):
        speckseg.load(tmp_path / "copy", "cpu")


def test_a_model_without_one_leaves_no_stale_8_bit_graph(pictures, tmp_path):
    for eight_bit in (True, False):
        speckseg.train(pictures, tmp_path, steps=1, config={"eight_bit": eight_bit}, overwrite=True, **TINY)
        assert (tmp_path / "network-8bit.onnx").exists() == eight_bit
