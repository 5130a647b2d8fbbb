"""The larger encoder on frames: when it is chosen, what of it trains, and its 8-bit graph."""

import pytest
from samples import write_frames

import speckseg
from speckseg import InputError

LARGE, LIGHT = "convnext_tiny.fb_in22k_ft_in1k", "efficientnet_b0.ra_in1k"


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    return write_frames(tmp_path_factory.mktemp("frames"), 5, shape=(400, 400), radii=(30, 40))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"budget": "59s"}, (LIGHT, 320, 0, False)),
        ({"budget": "1m"}, (LARGE, 224, 8, True)),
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


def test_many_frames_get_the_large_encoder_from_ten_minutes(frames, monkeypatch):
    monkeypatch.setattr("speckseg.planning.draft._FEW_FRAMES", 2)
    plans = (speckseg.inspect(frames, budget=budget, device="cpu")["plan"] for budget in ("9m", "10m"))
    assert [plan["encoder"] for plan in plans] == [LIGHT, LARGE]


def test_smaller_lesions_keep_the_larger_frame(tmp_path):
    data = write_frames(tmp_path, 5, shape=(400, 400), radii=(8, 10))
    plan = speckseg.inspect(data, budget="30m", device="cpu")["plan"]
    assert (plan["view"], plan["encoder"], plan["patch"][1]) == ("frames", LIGHT, 320)


def test_a_weights_file_is_taken_for_the_light_encoder_at_any_budget(frames, tmp_path, monkeypatch):
    def refuse(source, **_):
        raise InputError(source.name)

    monkeypatch.setattr("speckseg.networks.encoder.timm_model", refuse)
    with pytest.raises(InputError, match=LIGHT):
        speckseg.train(frames, tmp_path / "model", budget="30m", encoder_weights=tmp_path / "own.safetensors")
