"""Steps and predictions on fake CUDA tensors. They hold no values, and refuse to meet the CPU's or to be read."""

import copy

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensor, FakeTensorMode
from training_samples import cached_cases

from speckseg.model.runtimes.torch_runtime import TorchRuntime, build_network
from speckseg.networks.close_up import CloseUpNetwork
from speckseg.training.augmentation import pixels
from speckseg.training.learner import Learner
from speckseg.training.samplers.batches import Batches

GPU = "cuda:0"
FRAMES = {"encoder": "test_resnet", "pretrained": False, "degraded_share": 1, "intensity_jitter": 0.5}
PATCHES = {"scanner_share": 1, "intensity_jitter": 0.15}

pytestmark = pytest.mark.skipif(not torch.backends.cuda.is_built(), reason="This torch cannot even fake CUDA.")


@pytest.fixture
def fake_gpu(monkeypatch):
    monkeypatch.setattr("torch.cuda.set_device", lambda _: None)
    monkeypatch.setattr("torch.cuda.get_device_capability", lambda _: (9, 0))
    monkeypatch.setattr("torch.cuda.is_bf16_supported", lambda *_, **__: True)
    monkeypatch.setattr("torch.cuda.amp.common.amp_definitely_not_available", lambda: False)
    monkeypatch.setattr(FakeTensor, "numpy", host_array)
    monkeypatch.setattr(FakeTensor, "backward", give_gradients)
    monkeypatch.setattr("torch.__future__._overwrite_module_params_on_conversion", True)
    yield FakeTensorMode(allow_non_fake_inputs=True)
    pixels._noise_store.cache_clear()


def give_gradients(loss):
    """The real pass needs a driver. This one reaches the same weights."""
    waiting, seen = [loss.grad_fn], set()
    while waiting:
        if (node := waiting.pop()) and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
            if hasattr(node, "variable"):
                node.variable.grad = torch.zeros_like(node.variable)


def host_array(tensor):
    assert (tensor.device.type, tensor.dtype) == ("cpu", torch.float32)
    return np.zeros(tensor.shape, np.float32)


@pytest.mark.parametrize(("data", "settings"), [("pictures", FRAMES), ("volumes", PATCHES)])
def test_a_step_and_a_prediction_keep_to_the_gpu(request, fake_gpu, data, settings):
    plan, cases, classes = cached_cases(request.getfixturevalue(data), batch_size=2, **settings)
    dims = plan.preprocessing.network_dims
    network = build_network(plan, classes, pretrained=False)
    close_up = CloseUpNetwork(copy.deepcopy(network)).eval()
    with fake_gpu:
        runtime = TorchRuntime(network, GPU, dims)
        learner = Learner(runtime, plan, seed=0)
        batch = Batches(cases, plan, classes, seed=0, device=GPU).batch(0)
        outcome = learner.learn(batch, step=0, share_done=0)
        assert runtime.bfloat16
        assert batch.images.is_cuda
        assert outcome.is_cuda
        assert all(learner.optimiser.state[weight] for weight in network.parameters())
        assert learner.foreground(batch).shape[1:] == batch.targets.shape[2:]

        patches = np.zeros(batch.images.shape, np.float32)
        network.eval()
        assert runtime(patches).shape == batch.targets.shape
        prompted = np.zeros((1, patches.shape[1] + 4, *plan.close_up_sides), np.float32)
        assert TorchRuntime(close_up, GPU, dims)(prompted).shape[1] == classes + 2
