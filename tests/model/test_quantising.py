import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from samples import TINY, dice, picture, write_frames

import speckseg
from speckseg import InputError

DENSE = {"encoder": "test_convnext", "pretrained": False}


@pytest.fixture(scope="module")
def eight_bit_model(pictures, tmp_path_factory):
    folder = tmp_path_factory.mktemp("eight_bit_model")
    config = {"eight_bit": True, "frozen_stride": 4, "batch_size": 12}
    speckseg.train(pictures, folder, steps=60, config=config, **DENSE)
    return folder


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
    images = write_frames(tmp_path / "data", 50) / "images"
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
