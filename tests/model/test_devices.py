"""The choice of a device, with mocks in place of a GPU."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from speckseg import InputError
from speckseg.model.runtimes.devices import resolve_device
from speckseg.model.runtimes.torch_runtime import TorchRuntime


@pytest.fixture
def card(monkeypatch):
    """A machine whose torch lists one GPU."""
    to = torch.Tensor.to
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr("torch.backends.cuda.is_built", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    monkeypatch.setattr("torch.Tensor.to", lambda tensor, _: to(tensor, "cpu"))


def no_kernel(*_):
    raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nAdvice.")


def test_a_working_card_is_taken_and_a_missing_one_refused(card, monkeypatch):
    assert resolve_device("auto") == "cuda:0"
    monkeypatch.setenv("LOCAL_RANK", "1")
    with pytest.raises(InputError, match="torch sees 1 GPU"):
        resolve_device("auto")


@pytest.mark.parametrize(
    ("target", "stand_in", "cause"),
    [
        ("torch.nn.functional.conv2d", no_kernel, "no kernel image"),
        ("torch.backends.cuda.is_built", lambda: False, "built without CUDA"),
    ],
)
def test_a_card_that_torch_cannot_use_is_passed_over_with_the_cause(card, monkeypatch, caplog, target, stand_in, cause):
    monkeypatch.setattr(target, stand_in)
    assert resolve_device("auto") == "cpu"
    assert cause in caplog.text
    with pytest.raises(InputError, match=cause):
        resolve_device("cuda")


def test_a_card_that_computes_wrongly_is_passed_over(card, monkeypatch, caplog):
    monkeypatch.setattr("torch.Tensor.to", lambda tensor, device: tensor * (1 if device == "cpu" else 1.1))
    assert resolve_device("auto") == "cpu"
    assert "other values than the CPU" in caplog.text


@pytest.mark.parametrize(("has_gpu", "chosen"), [(True, "mps"), (False, "cpu")])
def test_apple_silicon_takes_its_gpu_if_torch_sees_it(card, monkeypatch, has_gpu, chosen):
    monkeypatch.setattr("shutil.which", lambda _: None)
    monkeypatch.setattr("speckseg.model.runtimes.devices.sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr("platform.machine", lambda: "arm64")
    monkeypatch.setattr("torch.backends.cuda.is_built", lambda: False)
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: has_gpu)
    assert resolve_device("auto") == chosen


class Cramped(torch.nn.Module):
    def __init__(self, room):
        super().__init__()
        self.room = room

    def forward(self, patches):
        if len(patches) > self.room:
            raise torch.OutOfMemoryError
        return 2 * patches


def test_a_batch_that_does_not_fit_is_predicted_in_parts():
    patches = np.arange(7 * 4, dtype=np.float32).reshape(7, 1, 2, 2)
    assert np.array_equal(TorchRuntime(Cramped(2), "cpu", 2)(patches), 2 * patches)
    with pytest.raises(InputError, match="does not fit"):
        TorchRuntime(Cramped(0), "cpu", 2)(patches)


def test_without_onednn_a_network_stays_contiguous_and_in_float32(monkeypatch):
    monkeypatch.setattr("torch.backends.mkldnn.is_available", lambda: False)
    runtime = TorchRuntime(torch.nn.Conv2d(3, 4, 3), "cpu", 2)
    assert runtime.network.weight.is_contiguous()
    assert not runtime.bfloat16
