"""speckseg train."""

from pathlib import Path
from typing import Annotated

from typer import Option

import speckseg
from speckseg.cli import options


def train(
    data: options.Data,
    output: options.Output,
    budget: options.Budget = None,
    steps: options.Steps = None,
    network: options.Network = None,
    encoder: options.Encoder = None,
    pretrained: options.Pretrained = None,
    encoder_weights: Annotated[Path | None, Option(help="The encoder's .safetensors file, to use offline.")] = None,
    recipe: options.Recipe = None,
    config: options.Config = None,
    label: options.Label = None,
    ignore_label: options.IgnoreLabel = None,
    channel: options.Channel = None,
    missing_masks: options.MissingMasks = None,
    align: options.Align = None,
    fold: options.HeldOutFold = None,
    folds: Annotated[int | None, Option(help="Cross-validate in this many folds, and save their ensemble.")] = None,
    seed: Annotated[int | None, Option(help="0 unless given. It sets the weights and patches, not the split.")] = None,
    device: options.Device = "auto",
    start_from: Annotated[Path | None, Option("--from", help="Fine-tune this model, or train it further.")] = None,
    resume: Annotated[bool, Option("--resume", help="Continue the folder's stopped training, if any.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the model that the folder holds.")] = False,
) -> None:
    """Train a model and validate it on whole cases."""
    speckseg.train(**options.passed_on(locals()))
