"""train: from a data set to a model folder."""

import time
from collections.abc import Sequence
from pathlib import Path

from speckseg.api.options import Config, PathLike, as_list, plan_overrides, run_length
from speckseg.core.errors import InputError
from speckseg.data.cases import as_alignment, as_missing_masks
from speckseg.data.labels.survey import LabelSpecs, listed_specs
from speckseg.inference.model import Model, load
from speckseg.model.card import MAX_MEMBERS
from speckseg.model.runtimes.devices import resolve_device
from speckseg.model.runtimes.selection import network_to_name
from speckseg.training.job.execution import execute
from speckseg.training.job.record import JobOptions


def train(
    data: PathLike,
    output: PathLike,
    *,
    budget: str | float | None = None,
    steps: int | None = None,
    network: str | None = None,
    encoder: str | None = None,
    pretrained: bool | None = None,
    encoder_weights: PathLike | None = None,
    recipe: str | None = None,
    config: Config = None,
    label: LabelSpecs = None,
    ignore_label: LabelSpecs = None,
    channel: str | Sequence[str] | None = None,
    missing_masks: str | None = None,
    align: str | None = None,
    fold: int | None = None,
    folds: int | None = None,
    seed: int | None = None,
    device: str = "auto",
    start_from: PathLike | None = None,
    resume: bool = False,
    overwrite: bool = False,
) -> Model:
    """Train a model, validate it, and save it with its report.

    Args:
        data: A folder of images and masks, a table that lists them, or an annotation file.
        output: The model's folder.
        budget: The time for the whole call, in seconds or as text such as "10m".
        steps: In place of a budget. With `seed`, it repeats exactly on the CPU.
        network: One that `network_costs` lists, or a custom network as module:callable.
        encoder: A timm name, in place of the network's default.
        pretrained: False starts the encoder from random weights.
        encoder_weights: A safetensors file to use in place of a download.
        recipe: "paper", or a paper's name, for its training values in place of the planner's rules.
        config: Settings of the plan, as a TOML file or a mapping. The other arguments win over them.
        label: The mask values or segments that form each class. By default they are told from the masks.
        ignore_label: The mask values that are neither lesion nor background.
        channel: The channels to use, if a case has several.
        missing_masks: What an image without a mask is: "unlabelled" leaves it out, and "healthy" counts it as empty.
        align: Brings a case's files onto one grid: "grid" by their headers, or "rigid" by registration.
        fold: The fold that validates.
        folds: Trains that many models and saves their ensemble or, with `fold`, trains that one of them.
        seed: Of the weights, the patches and their augmentation. 0 by default.
        device: "auto", "cpu", "mps", "cuda" or "cuda:N".
        start_from: The folder of a model to fine-tune.
        resume: Continues the stopped training in `output`.
        overwrite: Replaces the model or the unfinished training in `output`.

    Returns:
        The saved model, ready to predict.

    Raises:
        InputError: If the data, an argument or `output` is faulty, or the training diverges.
    """
    started_at = time.monotonic()
    budget_s, steps = run_length(budget, steps)
    if not 0 <= (seed or 0) < 2**63 or not (folds is None or 2 <= folds <= MAX_MEMBERS):
        raise InputError(f"--seed must be 0 or more, and --folds from 2 to {MAX_MEMBERS}.")
    settings = plan_overrides(config, network=network, encoder=encoder, pretrained=pretrained, recipe=recipe)
    if encoder_weights and not settings.setdefault("pretrained", True):
        raise InputError("--encoder-weights and --no-pretrained contradict each other. Give one.")
    options = JobOptions(
        budget_s=budget_s,
        steps=steps,
        settings=settings,
        label=listed_specs(label),
        ignore_label=listed_specs(ignore_label),
        channel=as_list(channel),
        missing_masks=as_missing_masks(missing_masks),
        align=as_alignment(align),
        fold=fold,
        folds=folds,
        seed=seed,
        encoder_weights=str(Path(encoder_weights).resolve()) if encoder_weights else None,
        start_from=str(Path(start_from).resolve()) if start_from else None,
    )
    device = resolve_device(device)
    job = execute(Path(data), Path(output), options, device, resume, overwrite, started_at)
    return load(output, device, network_to_name(device, job.plan.network.name))
