import json
import sys

import pytest

import speckseg
from speckseg import InputError
from speckseg.inference import model as model_module

CODE = """
import torch
from torch import nn

def Build(channels, classes, width=4):
    return nn.Sequential(nn.Conv2d(channels, width, 3, padding=1), nn.ReLU(), nn.Conv2d(width, classes, 1))

def with_background(channels, classes):
    return nn.Conv2d(channels, classes + 1, 1)

class Unexportable(nn.Conv2d):
    def __init__(self, channels, classes):
        super().__init__(channels, classes, 1)

    def forward(self, image):
        return torch.fft.fft2(super().forward(image)).real
"""


@pytest.fixture(autouse=True)
def custom_module(tmp_path, monkeypatch):
    (tmp_path / "MyNets.py").write_text(CODE)
    monkeypatch.chdir(tmp_path)
    yield
    sys.modules.pop("MyNets", None)


def test_it_trains_and_its_folder_alone_imports_nothing(cli, pictures, tmp_path, monkeypatch):
    (tmp_path / "c.toml").write_text("network_options.width = 7\nlearning_rate = 0.03")
    assert (
        cli("train", pictures, "-o", "m", "--network", "MyNets:Build", "--config", "c.toml", "--steps", 60).status == 0
    )
    assert json.loads((tmp_path / "m/run/summary.json").read_text())["metrics"]["dice"]["mean"] > 0.8
    del sys.modules["MyNets"]
    with monkeypatch.context() as patch:
        patch.setattr(model_module, "resolve_device", lambda _: "cuda")
        from_folder = speckseg.load("m").predict(pictures / "images/secret00.png")
    assert cli("predict", "m", pictures / "images/secret00.png", "-o", "p").status == 0
    assert "MyNets" not in sys.modules
    named = speckseg.load("m", network="MyNets:Build").predict(pictures / "images/secret00.png")
    assert (named.mask == from_folder.mask).mean() > 0.995


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("Absent:Build", "No module named 'Absent'"),
        ("MyNets:absent", "no attribute 'absent'"),
        ("MyNets:with_background", "no channel for the background"),
        ("MyNets:Unexportable", "export to ONNX"),
    ],
)
def test_one_that_would_not_work_is_refused_before_training(pictures, name, cause):
    with pytest.raises(InputError, match=cause):
        speckseg.train(pictures, "m", network=name, budget="1h")


def test_it_is_one_more_row_of_a_study(pictures, tmp_path):
    (tmp_path / "s.toml").write_text("steps = 2\n[data.discs]\n[rows]\nMine = { network = 'MyNets:Build' }")
    rows = speckseg.benchmark("s.toml", "out", data=pictures, network="MyNets:Build")["tables"][0]["rows"]
    assert [row["name"] for row in rows] == ["Mine", "MyNets:Build"]
    assert rows[0]["metrics"] == rows[1]["metrics"]
