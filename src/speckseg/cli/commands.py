"""The commands. Each parameter is passed on by name, and heavy imports wait until a command runs."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

import speckseg
from speckseg.cli import options
from speckseg.core import distributed

app = Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"speckseg {version('speckseg')}")
        raise Exit


@app.callback()
def root(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Find and outline small lesions in medical images."""


@app.command()
def demo(
    output: options.Output = Path("speckseg-demo"),
    budget: Annotated[str, Option(help="The time for its training.")] = "90s",
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Generate scans, train, predict, score and write the report."""
    from speckseg.cli.printing import print_evaluation
    from speckseg.studies.demo import demo

    print_evaluation(demo(output, budget, device, overwrite), output)


@app.command()
def inspect(
    data: options.Data,
    output: Annotated[Path | None, Option("--output", "-o", help="Write the audit as report.html here.")] = None,
    label: options.Label = None,
    ignore_label: options.IgnoreLabel = None,
    channel: options.Channel = None,
    fold: options.HeldOutFold = None,
    budget: options.Budget = None,
    network: options.Network = None,
    encoder: options.Encoder = None,
    pretrained: options.Pretrained = None,
    recipe: options.Recipe = None,
    config: options.Config = None,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Show pairing, labels, lesion sizes, copies, outliers, problems and the plan."""
    found = speckseg.inspect(**_passed_on(locals()))
    from speckseg.cli.printing import print_inspection, print_json
    from speckseg.core.errors import raise_problems

    if as_json:
        print_json(found)
    else:
        print_inspection(found)
    raise_problems(found["problems"])


@app.command()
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
    fold: options.HeldOutFold = None,
    folds: Annotated[int | None, Option(help="Cross-validate in this many folds, and save their ensemble.")] = None,
    seed: Annotated[int | None, Option(help="0 unless given. It sets the weights and patches, not the split.")] = None,
    device: options.Device = "auto",
    start_from: Annotated[Path | None, Option("--from", help="Fine-tune this model, or train it further.")] = None,
    resume: Annotated[bool, Option("--resume", help="Continue the folder's stopped training, if any.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the model that the folder holds.")] = False,
) -> None:
    """Train a model and validate it on whole cases."""
    speckseg.train(**_passed_on(locals()))


@app.command()
def predict(
    model: Annotated[Path, Argument(help="A model folder.")],
    inputs: Annotated[list[Path], Argument(help="Files, videos, folders or CSVs.")],
    output: options.Output,
    probabilities: Annotated[bool, Option("--probabilities", help="Write probability maps too.")] = False,
    sensitivity: Annotated[
        float | None, Option(help="Find this share of lesions, such as 0.95, as measured in validation.")
    ] = None,
    max_false_alarms: Annotated[
        float | None, Option(help="Find the most within this many false alarms a case, as measured in validation.")
    ] = None,
    format: Annotated[str, Option(help="same (as the input; PNG for 2D images), nifti or dicom-seg.")] = "same",
    report: Annotated[bool, Option("--report", help="Write report.html too.")] = False,
    split: options.Split = None,
    fold: options.Fold = None,
    device: options.Device = "auto",
    network: Annotated[str | None, Option(help="A custom network's module:callable, for a GPU.")] = None,
    precision: Annotated[str, Option(help="auto (8 bits or bfloat16 where that is safe) or float32.")] = "auto",
    resume: Annotated[bool, Option("--resume", help="Keep what this model has already written here.")] = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a mask for each case, and lesions.csv."""
    done = speckseg.predict(**_passed_on(locals()))
    if not distributed.is_leader():
        return
    videos = f" and {len(done.videos)} video(s)" if done.videos else ""
    print(f"Wrote {len(done.masks)} mask(s){videos} with {done.lesions} lesion(s) to {output}.")
    _exit_with(done.failures)


@app.command()
def evaluate(
    predictions: Annotated[Path, Argument(help="A folder of masks, from any tool.")],
    truth: Annotated[Path, Argument(help="A folder of masks, a data set's folder or its CSV.")],
    output: Annotated[Path | None, Option("--output", "-o", help="Write the tables and report.html here.")] = None,
    protocol: Annotated[
        str, Option(help="default, pranet, cfanet, brats, brats-meningioma, brats-metastases or adam.")
    ] = "default",
    label: options.Label = None,
    ignore_label: options.IgnoreLabel = None,
    split: options.Split = None,
    fold: options.Fold = None,
    min_size: Annotated[
        float, Option(help="Lesion-wise scores pass over smaller lesions (mm³, mm² in 2D, or pixels if uncalibrated).")
    ] = 0,
    merge_distance: Annotated[
        float, Option(help="Parts this close are one lesion (mm, or pixels if uncalibrated).")
    ] = 0,
    nsd_tolerance: Annotated[float | None, Option(help="NSD's tolerance: 1 mm or 2 pixels unless given.")] = None,
    size_interval: options.SizeInterval = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Score predictions, overall and by lesion size."""
    summary = speckseg.evaluate(**_passed_on(locals()))
    from speckseg.cli.printing import print_evaluation, print_json

    if as_json:
        print_json(summary)
    else:
        print_evaluation(summary, output)


@app.command()
def compare(
    evaluations: Annotated[list[Path], Argument(help="Folders written by evaluate. The first is the baseline.")],
    output: options.Output,
    size_interval: options.SizeInterval = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Compare evaluations of the same cases, pair by pair."""
    summary = speckseg.compare(**_passed_on(locals()))
    from speckseg.cli.printing import print_comparison, print_json

    if as_json:
        print_json(summary)
    else:
        print_comparison(summary, output)


@app.command()
def export(
    model: Annotated[Path, Argument(help="A model folder.")],
    output: options.Output,
    network: Annotated[str | None, Option(help="A custom network's module:callable, to check against.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write the model as ONNX, with its pre- and post-processing described."""
    difference = speckseg.export(**_passed_on(locals()))["largest_difference_from_torch"]
    checked = "" if difference is None else f" Its probabilities match torch's within {difference:.0e}."
    print(f"Wrote {output}.{checked}")


@app.command()
def benchmark(
    study: Annotated[str, Argument(help="A study's TOML file, or a shipped study such as caranet-table-2.")],
    output: options.Output,
    data: Annotated[list[str] | None, Option(help="A data set as NAME=PATH, or the folder of all. Repeatable.")] = None,
    row: Annotated[list[str] | None, Option(help="Run only this row. Repeatable.")] = None,
    network: Annotated[list[str] | None, Option(help="Add a row: a network, or module:callable. Repeatable.")] = None,
    seed: Annotated[list[int] | None, Option(help="In place of the study's seeds. Repeatable.")] = None,
    fold: Annotated[int | None, Option(help="Of a cross-validation, run only this fold.")] = None,
    budget: Annotated[str | None, Option(help="The time for each training, in place of the study's.")] = None,
    steps: options.Steps = None,
    stretch: Annotated[float, Option(help="Multiply every budget by this.")] = 1.0,
    encoder: Annotated[str | None, Option(help="A timm model, for every row that takes an encoder.")] = None,
    pretrained: options.Pretrained = None,
    config: options.Config = None,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Run networks x data sets x seeds, and tabulate them. It picks up where it stopped."""
    summary = speckseg.benchmark(**_passed_on(locals()))
    if not distributed.is_leader():
        return
    from speckseg.cli.printing import print_json, print_study

    if as_json:
        print_json(summary)
    else:
        print_study(summary, output)
    _exit_with(summary["failures"])


@app.command()
def networks(
    names: Annotated[list[str] | None, Argument(help="Only these networks.")] = None,
    size: Annotated[int, Option(help="The image's side in pixels.")] = 512,
    channels: Annotated[int, Option(help="The input's channels.")] = 3,
    classes: Annotated[int, Option(help="The output's classes.")] = 1,
    as_json: options.Json = False,
) -> None:
    """List the networks, with their parameters and multiply-adds."""
    costs = speckseg.network_costs(**_passed_on(locals()))
    from speckseg.cli.printing import print_json, print_network_costs

    if as_json:
        print_json(costs)
    else:
        print_network_costs(costs)


@app.command()
def fetch(
    name: Annotated[str, Argument(help="hippocampus, lung or colon.")],
    output: options.Output,
    mirror: Annotated[str | None, Option(help="Another address that serves the same archives.")] = None,
) -> None:
    """Download an openly licensed data set."""
    offer = speckseg.fetch(**_passed_on(locals()))
    print(f"Wrote {output}.\nLicence: {offer.licence}\nPlease cite: {offer.citation}")


def _exit_with(failures: list[str]) -> None:
    for failure in failures:
        print(f"Error: {failure}", file=sys.stderr)
    raise Exit(1 if failures else 0)


def _passed_on(parameters: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if name != "as_json"}
