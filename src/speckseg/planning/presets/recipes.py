"""The papers' training recipes, as plan values. docs/papers.md says which values a paper leaves open."""

from dataclasses import dataclass, replace
from typing import Any

from speckseg.config.training import LossName, OptimiserName, ScheduleName
from speckseg.core.errors import InputError, unknown_name
from speckseg.networks.registry import network_spec


@dataclass(frozen=True)
class _Recipe:
    frame_side_px: int
    slice_side_px: int
    loss: LossName
    optimiser: OptimiserName
    learning_rate: float
    schedule: ScheduleName
    batch_size: int
    epochs: int
    weight_decay: float = 0
    clip_value: float = 0
    scales: tuple[float, ...] = (1,)


_MULTI_SCALE = (0.75, 1, 1.25)
_CARANET = _Recipe(352, 256, "structure", "adam", 1e-4, "constant", 6, 100, clip_value=0.5, scales=_MULTI_SCALE)
_RESUNET_PLUS_PLUS = _Recipe(256, 256, "soft-dice", "nadam", 1e-4, "constant", 8, 120)

RECIPES = {
    "cfanet": _Recipe(512, 512, "soft-dice", "adam", 0.01, "exponential", 8, 150, weight_decay=1e-5),
    "caranet": _CARANET,
    "pranet": replace(_CARANET, batch_size=16, epochs=20),
    "resunet++": _RESUNET_PLUS_PLUS,
    "resunet-mod": _RESUNET_PLUS_PLUS,
    "transunet": _Recipe(352, 352, "dice-ce", "sgd", 0.01, "polynomial", 24, 150, weight_decay=1e-4),
    "ds-transunet": _Recipe(512, 512, "structure-plain-ce", "sgd", 0.01, "cosine", 4, 100, 1e-4, 0.1, _MULTI_SCALE),
    "ccbanet": _Recipe(256, 256, "dice-ce", "adam", 1e-4, "polynomial", 8, 200, weight_decay=1e-5),
    "sfa": _Recipe(352, 352, "area-boundary", "adam", 1e-4, "polynomial", 8, 150),
}


def recipe_name(recipe: str, network: str) -> str:
    """'paper' stands for the recipe of the network's own paper."""
    if recipe not in (known := ("auto", "paper", *RECIPES)):
        raise unknown_name("recipe", recipe, known)
    name = network_spec(network).paper_recipe if recipe == "paper" else recipe
    if name is None:
        raise InputError(f"The network {network} has no paper. Name a recipe: {', '.join(RECIPES)}.")
    return name


def recipe_values(name: str, image_dims: int) -> dict[str, Any]:
    """Every paper trains in epochs on whole frames or slices, resized to a square."""
    if name == "auto":
        return {}
    values = dict(vars(RECIPES[name]))
    sides_px = {2: values.pop("frame_side_px"), 3: values.pop("slice_side_px")}
    return values | {
        "view": "frames" if image_dims == 2 else "slices",
        "patch": (1, sides_px[image_dims], sides_px[image_dims]),
        "crop": False,
        "sampling": "epochs",
        "dice_over": "sample",
        "flip_axes": (),
        "rotation_degrees": 0.0,
        "zoom": (1, 1),
        "shift": 0.0,
        "intensity_jitter": 0.0,
    }
