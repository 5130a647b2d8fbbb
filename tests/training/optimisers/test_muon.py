import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from speckseg.training.optimisers.muon import Muon, orthogonalised


@given(st.integers(8, 40), st.integers(8, 40))
def test_muon_evens_out_the_singular_values(rows, columns):
    left, _, right = torch.linalg.svd(torch.from_numpy(np.random.default_rng(0).normal(size=(rows, columns))), False)
    evened = orthogonalised(left * torch.linspace(0.1, 5, len(right)) @ right)
    assert ((left.T @ evened @ right.T).diagonal() - 1).abs().max() < 0.35


def test_muon_trains_matrices_and_the_rest():
    torch.manual_seed(0)
    layer, inputs = torch.nn.Conv2d(8, 8, 1), torch.randn(16, 8, 4, 4)
    optimiser = Muon([{"params": layer.parameters(), "lr": 0.03}], (0.9, 0.99), torch.float32)
    for _ in range(200):
        optimiser.zero_grad()
        (loss := (layer(inputs) - inputs - 1).square().mean()).backward()
        optimiser.step()
    assert loss < 0.01
