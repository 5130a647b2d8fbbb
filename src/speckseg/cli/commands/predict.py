"""speckseg predict."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import speckseg
from speckseg.cli import options
from speckseg.cli.failures import exit_with
from speckseg.core import distributed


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
    min_size: options.MinSize = 0,
    format: Annotated[
        str, Option(help="same (as the input; PNG for 2D images), nifti, dicom-seg, rtstruct or coco.")
    ] = "same",
    report: Annotated[bool, Option("--report", help="Write report.html too.")] = False,
    split: options.Split = None,
    fold: options.Fold = None,
    series: Annotated[
        list[str] | None,
        Option(help="Take each study's series of this description, or all. For several channels, CHANNEL=TEXT."),
    ] = None,
    align: options.Align = None,
    device: options.Device = "auto",
    network: Annotated[str | None, Option(help="A custom network's module:callable, for a GPU.")] = None,
    precision: Annotated[str, Option(help="auto (8 bits or bfloat16 where that is safe) or float32.")] = "auto",
    resume: Annotated[bool, Option("--resume", help="Keep what this model has already written here.")] = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a mask for each case, with cases.csv and lesions.csv, and tracks.csv for each video."""
    done = speckseg.predict(**options.passed_on(locals()))
    if not distributed.is_leader():
        return
    videos = f" and {len(done.videos)} video(s)" if done.videos else ""
    print(f"Wrote {len(done.masks)} mask(s){videos} with {done.lesions} lesion(s) to {output}.")
    exit_with(done.failures)
