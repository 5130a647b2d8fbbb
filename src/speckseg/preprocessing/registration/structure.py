"""Compare images by the direction of their edges, which is the same in every contrast."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from speckseg.core.arrays import Array
from speckseg.core.boxes import Box
from speckseg.preprocessing.registration.sketch import View, without_local_mean

_SMOOTHING_VOXELS = {2: 1.2, 3: 0.6}
_SURROUND_VOXELS = {2: 25, 3: 9}
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Structure:
    edges: Array
    """(products, depth, height, width): the unit gradient's outer product with itself, less its local mean."""
    shown: Array
    contrast: Array
    """The gradient's length, as a multiple of its mean."""

    @classmethod
    def of(cls, view: View) -> Structure:
        axes = tuple(range(3 - view.dims, 3))
        smooth = ndimage.gaussian_filter(view.values, _SMOOTHING_VOXELS[view.dims], axes=axes, mode="nearest")
        gradient = np.array(np.gradient(smooth, axis=axes)) * view.shown
        length = np.linalg.norm(gradient, axis=0)
        usual_length = max(float(length.sum()) / max(1, int(view.shown.sum())), _TINY)
        unit = gradient / np.hypot(length, usual_length)  # Noise has no direction worth a full vote.
        products = [
            unit[first] * unit[second] * (1 if first == second else math.sqrt(2))
            for first, second in itertools.combinations_with_replacement(range(view.dims), 2)
        ]
        edges = without_local_mean(np.array(products), view.shown, _SURROUND_VOXELS[view.dims])
        return cls(edges, view.shown, length / usual_length)

    def part(self, box: Box) -> Structure:
        return Structure(self.edges[:, *box], self.shown[box], self.contrast[box])

    def padded(self, widths: Array) -> Structure:
        sides = [(width, width) for width in widths.tolist()]
        return Structure(np.pad(self.edges, [(0, 0), *sides]), np.pad(self.shown, sides), np.pad(self.contrast, sides))

    def _spectra(self, shape: list[int]) -> Array:
        """Of the edges, their energy and what is shown."""
        layers = [*self.edges, np.square(self.edges).sum(axis=0), self.shown]
        return np.asarray(fft.rfftn(np.array(layers, np.float32), shape, axes=(1, 2, 3)))


def correlations(template: Structure, field: Structure) -> tuple[Array, Array]:
    """For each offset of the template within the field: their correlation, and the share of it that both show."""
    shape = [fft.next_fast_len(side, real=True) for side in field.shown.shape]
    first, second = template._spectra(shape).conj(), field._spectra(shape)
    spectra = [(first[:-2] * second[:-2]).sum(axis=0), first[-2] * second[-1], first[-1] * second[-2]]
    sums = fft.irfftn(np.array([*spectra, first[-1] * second[-1]]), shape, axes=(1, 2, 3))
    offsets = [slice(outer - inner + 1) for outer, inner in zip(field.shown.shape, template.shown.shape, strict=True)]
    products, template_energy, field_energy, voxels = sums[:, *offsets]
    energy = np.sqrt(np.maximum(template_energy * field_energy, 0))
    # Where hardly anything is shown, both sums are rounding errors.
    return products / np.maximum(energy, 0.01 * energy.max() + _TINY), voxels / max(1, template.shown.sum())


def merit(correlation: Array, shared: Array) -> Array:
    """A correlation over more of the image is less likely to be chance."""
    return np.asarray(correlation * np.sqrt(np.maximum(shared, 0)))


def merit_in_place(first: Structure, second: Structure) -> float:
    both = first.shown & second.shown
    edges, others = (first.edges * both).ravel(), (second.edges * both).ravel()
    correlation = edges @ others / (np.linalg.norm(edges) * np.linalg.norm(others) + _TINY)
    return float(merit(correlation, np.divide(both.sum(), max(1, first.shown.sum()))))
