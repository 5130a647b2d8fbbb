"""The whole paragraph, with its sentences on prediction, validation, hardware and versions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from speckseg.config.plan import Plan
from speckseg.data.audit.dataset import Audit
from speckseg.detection.demands import describe_limits
from speckseg.evaluation.summary import Evaluation
from speckseg.model.card import ModelCard
from speckseg.report.wording import counted
from speckseg.training.job.settings import RunSettings
from speckseg.training.methods.data import data_sentences, preprocessing_sentences, split_sentences
from speckseg.training.methods.learning import learning_sentences
from speckseg.training.methods.network import network_sentences
from speckseg.training.methods.phrases import decimal, listed
from speckseg.training.methods.record import RunRecord

_MAX_LISTED_CLASSES = 3


@dataclass(frozen=True, eq=False)
class Training:
    """A single model has one fold and one run, and an ensemble one of each for every member."""

    plan: Plan
    settings: RunSettings
    folds: Sequence[Audit]
    runs: Sequence[RunRecord]


def methods_paragraph(training: Training, card: ModelCard, validation: Evaluation | None) -> str:
    plan = training.plan
    audit = training.folds[0]
    return " ".join(
        [
            *data_sentences(audit),
            *split_sentences(training.folds),
            *preprocessing_sentences(plan.preprocessing, audit.facts[audit.cases[0].name].grid.unit, card.align),
            *network_sentences(plan, training.settings, training.runs[0]),
            *learning_sentences(plan, training.settings, training.runs),
            *_prediction_sentences(card),
            *(_validation_sentences(training.folds, card, validation) if validation else ()),
            *_machine_sentences(training.runs, card),
        ]
    )


def _prediction_sentences(card: ModelCard) -> Iterator[str]:
    plan = card.plan
    steps = []
    if not plan.preprocessing.resizes_whole:
        steps.append(f"blends overlapping {'patches' if plan.preprocessing.network_dims == 3 else 'tiles'}")
    if card.members > 1:
        steps.append(f"averages the probabilities of the {card.members} folds' networks")
    if plan.detection.second_look_doubt < 1:
        steps.append("predicts doubtful images again mirrored")
    if plan.detection.second_look_zoom > 1:
        steps.append(f"predicts small findings again at a zoom of {decimal(plan.detection.second_look_zoom)}")
    if plan.close_up.enabled and plan.close_up.weight:
        steps.append("revises candidates in close-up")
    if plan.network.eight_bit:
        steps.append("uses 8-bit weights on a CPU")
    if steps:
        yield f"In prediction, the model {listed(steps)}."
    limits = [describe_limits(point) for point in card.operating_points]
    if len(set(limits)) == 1:
        yield f"Probabilities become lesions with {limits[0]}."
    elif len(limits) <= _MAX_LISTED_CLASSES:
        by_class = (f"{each} in class {number}" for number, each in enumerate(limits, 1))
        yield f"Probabilities become lesions with {'; '.join(by_class)}."
    else:
        yield "Each class has its own threshold and limits for keeping lesions."


def _validation_sentences(folds: Sequence[Audit], card: ModelCard, validation: Evaluation) -> Iterator[str]:
    fitted = sum(point.sensitivity is not None for point in card.operating_points)
    if fitted:
        scope = "" if fitted == len(card.operating_points) else f" for {fitted} of the classes"
        yield (
            f"This operating point was fitted on the validation cases{scope}; each of them was scored with one that "
            "was chosen without its patient's cases."
        )
    else:
        yield "This is the default, as too few validation cases held lesions to fit it."
    scored = validation.summary["cases"]
    held_out = sum(len(fold.side("val")) for fold in folds)
    if scored < held_out:
        yield f"The time limit allowed {scored:,} of the {held_out:,} validation cases to be scored."
    if len(folds) > 1:
        yield "Each case was scored by the network that held it out; one plan, made from all cases, served every fold."
    if validation.trained_on:
        yield f"The model had been trained on the images of {counted(len(validation.trained_on), 'validation case')}."


def _machine_sentences(runs: Sequence[RunRecord], card: ModelCard) -> Iterator[str]:
    launches = [launch for run in runs for launch in run.launches]
    machines = dict.fromkeys(f"{launch.hardware} in {launch.precision}" for launch in launches)
    seconds = sum(run.seconds for run in runs)
    duration = counted(max(1, round(seconds)), "second") if seconds < 120 else counted(round(seconds / 60), "minute")
    place = f" on {' and on '.join(machines)}" if machines else ""
    yield f"Training took {duration}{' in all' if len(runs) > 1 else ''}{place}."
    if resumptions := sum(launch.first_step > 0 for launch in launches):
        yield f"It was stopped and resumed from a checkpoint {'once' if resumptions == 1 else f'{resumptions} times'}."
    if not all(run.launches and run.launches[0].first_step == 0 for run in runs):
        yield "The hardware and software of its first steps were not recorded."
    software = [*(launch.versions for launch in launches), card.versions]
    names = dict.fromkeys(name for versions in software for name in versions)
    used = {name: dict.fromkeys(versions[name] for versions in software if name in versions) for name in names}
    yield f"The software was {listed(f'{name} {" then ".join(versions)}' for name, versions in used.items())}."
