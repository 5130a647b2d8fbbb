"""Filters and noise on the training device. None of them makes the host wait for it."""

import functools

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from speckseg.core.arrays import Array
from speckseg.model.runtimes.torch_runtime import on_device


def filtered(planes: Tensor, kernel: Array) -> Tensor:
    """(..., rows, columns) under a kernel with odd sides. For so few taps, shifted sums beat a convolution."""
    rows, columns = planes.shape[-2:]
    down, across = (side // 2 for side in kernel.shape)
    padded = functional.pad(planes.reshape(-1, rows, columns), (across, across, down, down), "replicate")
    total = padded.new_zeros(len(padded), rows, columns)
    for top, left in np.argwhere(kernel).tolist():
        total.add_(padded[:, top : top + rows, left : left + columns], alpha=float(kernel[top, left]))
    return total.view(planes.shape)


def gaussian_blurred(planes: Tensor, sigma_px: float, reach_px: int) -> Tensor:
    kernel = cv2.getGaussianKernel(2 * reach_px + 1, sigma_px)
    return filtered(filtered(planes, kernel), kernel.T)


def smooth_field(knots: Array, planes: Tensor, interpolation: int) -> Tensor:
    """A few values, spread over one of the planes."""
    field = cv2.resize(knots.astype(np.float32), (planes.shape[-1], planes.shape[-2]), interpolation=interpolation)
    return on_device(field, planes.device)


def add_white_noise(image: Tensor, deviation: float, random: np.random.Generator) -> None:
    """It is cut from a store, which is faster than drawing it, and the same on every device."""
    count = image.numel()
    start = int(random.integers(count))
    image.add_(_noise_store(count, image.device)[start : start + count].view(image.shape), alpha=deviation)


@functools.lru_cache(4)
def _noise_store(count: int, device: torch.device) -> Tensor:
    return on_device(np.random.default_rng(0).standard_normal(2 * count, np.float32), device)
