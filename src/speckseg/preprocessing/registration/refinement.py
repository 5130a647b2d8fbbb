"""Improve a transform by mutual information, with SimpleITK."""

import numpy as np
import SimpleITK

from speckseg.core.arrays import Array
from speckseg.preprocessing.registration.sketch import View

_SAMPLES = 20_000
_BINS = 32
_MAX_ITERATIONS = 60
_SMALLEST_STEP_VOXELS = 0.02
_FEWEST_VOXELS = 200


def refined(fixed: View, moving: View, start: Array) -> Array:
    """By a rigid move. A 2D image may also be zoomed, as a camera's distance changes."""
    dims = fixed.dims
    overlap = fixed.shown & moving.on_lattice(start @ fixed.affine, fixed.shape).shown
    if overlap.sum() < _FEWEST_VOXELS:
        return start
    move = SimpleITK.Euler3DTransform() if dims == 3 else SimpleITK.Similarity2DTransform()
    move.SetCenter(fixed.centre[-dims:].tolist())
    radius = fixed.step * overlap.sum() ** (1 / dims) / 2
    turns = move.GetNumberOfParameters() - dims

    method = SimpleITK.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(_BINS)
    method.SetMetricFixedMask(_itk_image(overlap.view(np.uint8), fixed.affine))
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(min(1.0, _SAMPLES / int(overlap.sum())), seed=1)
    method.SetMetricUseFixedImageGradientFilter(False)
    method.SetMetricUseMovingImageGradientFilter(False)
    method.SetInterpolator(SimpleITK.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(
        learningRate=fixed.step / 2,
        minStep=_SMALLEST_STEP_VOXELS * fixed.step,
        numberOfIterations=_MAX_ITERATIONS,
        gradientMagnitudeTolerance=1e-12,
    )
    method.SetOptimizerScales([float(radius**2)] * turns + [1.0] * dims)
    method.SetInitialTransform(move, inPlace=True)
    method.SetNumberOfWorkUnits(1)  # Sums in another order would give another result on each machine.
    try:
        method.Execute(
            _itk_image(fixed.values, fixed.affine), _itk_image(moving.values, np.linalg.solve(start, moving.affine))
        )
    except RuntimeError:  # The images drifted apart, or one has a single value. The check will judge the start.
        return start
    correction = np.eye(4)
    correction[3 - dims : 3, 3 - dims : 3] = np.reshape(move.GetMatrix(), (dims, dims))
    correction[3 - dims : 3, 3] = move.TransformPoint([0.0] * dims)
    return np.asarray(start @ correction)


def _itk_image(volume: Array, affine: Array) -> SimpleITK.Image:
    dims = 2 if len(volume) == 1 else 3
    image = SimpleITK.GetImageFromArray(volume if dims == 3 else volume[0])
    steps = affine[3 - dims : 3, 3 - dims : 3][:, ::-1]  # ITK counts the axes from the last.
    spacing = np.linalg.norm(steps, axis=0)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((steps / spacing).ravel().tolist())
    image.SetOrigin(affine[3 - dims : 3, 3].tolist())
    return image
