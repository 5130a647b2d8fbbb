"""The sentences on sampling, augmentation, the loss and the optimiser."""

from collections.abc import Iterator, Sequence

from speckseg.config.plan import Plan
from speckseg.config.training import LossName, OptimiserName, ScheduleName, TrainingConfig
from speckseg.planning.presets.recipes import recipe_values
from speckseg.report.wording import counted
from speckseg.training.job.settings import RunSettings
from speckseg.training.methods.phrases import decimal, listed, percent, span
from speckseg.training.methods.record import RunRecord

_LOSSES: dict[LossName, str] = {
    "dice-ce": "the sum of Dice loss and cross-entropy",
    "soft-dice": "Dice loss with squares in its denominator",
    "structure": "the sum of IoU loss and cross-entropy, both weighted towards the lesions' edges",
    "structure-plain-ce": "the sum of an IoU loss weighted towards the lesions' edges and plain cross-entropy",
    "area-boundary": "the sum of Dice loss and cross-entropy, with terms for any boundary maps of the network",
}
_OPTIMISERS: dict[OptimiserName, str] = {
    "muon": "Muon for weight matrices and AdamW for the other parameters",
    "adamw": "AdamW",
    "adam": "Adam",
    "nadam": "NAdam",
    "sgd": "SGD with momentum",
}
_SCHEDULES: dict[ScheduleName, str] = {
    "linear": "a short warm-up and then linear decay",
    "constant": "no decay",
    "exponential": "exponential decay",
    "polynomial": "polynomial decay",
    "cosine": "cosine decay",
}


def learning_sentences(plan: Plan, settings: RunSettings, runs: Sequence[RunRecord]) -> Iterator[str]:
    config = plan.training
    if config.recipe != "auto":
        yield _recipe_sentence(plan, settings)
    yield _sampling_sentence(plan)
    changes = list(_augmentations(plan))
    yield f"Augmentation was by random {listed(changes)}." if changes else "No augmentation was used."
    yield _loss_sentence(config)
    yield _optimiser_sentence(config, runs[0])
    yield _length_sentence(config, settings, runs)
    if config.scales != (1,):
        yield f"Each step updated the weights at {listed(map(decimal, config.scales))} times the input's size."
    if config.first_scale < 1:
        yield f"Inputs grew from {percent(config.first_scale)} of their size to the whole during training."


def _recipe_sentence(plan: Plan, settings: RunSettings) -> str:
    name = plan.training.recipe
    values = plan.model_dump()
    changed = [key for key, value in recipe_values(name, plan.preprocessing.image_dims).items() if values[key] != value]
    if (settings.steps or settings.budget_s) and "epochs" not in changed:
        changed.append("epochs")
    exceptions = f", except for {listed(changed)}" if changed else ""
    return f"Training followed speckseg's version of the published recipe '{name}'{exceptions}."


def _sampling_sentence(plan: Plan) -> str:
    if plan.training.sampling == "lesions":
        return f"Of the samples, {percent(plan.training.lesion_share)} were drawn at a lesion, and the rest anywhere."
    drawn = "image" if plan.preprocessing.image_dims == 2 else "slice with a lesion"
    return f"An epoch drew every {drawn} once."


def _augmentations(plan: Plan) -> Iterator[str]:
    config = plan.augmentation
    preprocessing = plan.preprocessing
    if axes := len(set(config.flip_axes)):
        yield f"mirroring along {'one axis' if axes == 1 else f'{axes} axes'}"
    if config.rotation_degrees:
        yield f"rotation (up to {decimal(config.rotation_degrees)}°)"
    if config.zoom != (1, 1):
        yield f"scaling ({decimal(config.zoom[0])} to {decimal(config.zoom[1])})"
    if config.shift or not preprocessing.resizes_whole:
        yield "translation"
    if config.intensity_jitter:
        is_colour = preprocessing.image_dims == 2 and preprocessing.channels == 3
        yield f"changes of brightness{', saturation' if is_colour else ''} and contrast"
        yield "blur"
        yield "noise"
    if config.scanner_share and not all(preprocessing.windows):
        yield "simulation of other scanners (bias field, resolution, sharpness, contrast curve and noise)"
    if config.degraded_share:
        yield "uneven lighting"
        yield "defocus or motion blur"
    if config.paste_share:
        yield "pasting of shrunk lesions"


def _loss_sentence(config: TrainingConfig) -> str:
    loss = _LOSSES[config.loss]
    if config.loss == "dice-ce" and config.entropy_weight != 1:
        loss = f"{loss} (weight {decimal(config.entropy_weight)})" if config.entropy_weight else "Dice loss"
    loss += f", with the overlap taken over {'the whole batch' if config.dice_over == 'batch' else 'each sample'}"
    if config.lesion_dice_weight:
        loss += f", plus a Dice term for each lesion (weight {decimal(config.lesion_dice_weight)})"
    if config.output_weights:
        loss += f"; the output and its side outputs were weighted {listed(map(decimal, config.output_weights))}"
    return f"The loss was {loss}."


def _optimiser_sentence(config: TrainingConfig, run: RunRecord) -> str:
    if len(run.learning_rates) > 1:
        rate = f"{decimal(config.learning_rate)} ({decimal(config.encoder_learning_rate)} in the encoder)"
    else:
        rate = decimal(min(run.learning_rates))
    schedule = _SCHEDULES[config.schedule]
    parts = [f"The optimiser was {_OPTIMISERS[config.optimiser]}, at a learning rate of {rate} with {schedule}"]
    if config.weight_decay:
        parts.append(f"the weight decay was {decimal(config.weight_decay)}")
    if config.clip_value:
        parts.append(f"gradient values were clipped at {decimal(config.clip_value)}")
    return f"{'; '.join(parts)}."


def _length_sentence(config: TrainingConfig, settings: RunSettings, runs: Sequence[RunRecord]) -> str:
    subject = "Each fold's network" if len(runs) > 1 else "The network"
    steps = span(run.steps for run in runs)
    length = "1 step" if steps == "1" else f"{steps} steps"
    if settings.budget_s:
        length += " (as many as a time limit allowed)"
    elif not settings.steps:
        length += f" ({counted(config.epochs or 1, 'epoch')})"
    batches = f"batches of {config.batch_size}"
    if (smallest := min(run.batch_size for run in runs)) < config.batch_size:
        batches += f" (reduced to {smallest} when memory ran out)"
    return f"{subject} was trained for {length} in {batches} (seed {settings.seed}), and its last weights were kept."
