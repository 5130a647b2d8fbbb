"""label: from unlabelled scans to a model, in the browser."""

import webbrowser
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from speckseg.api.options import Config, PathLike, as_list, plan_overrides
from speckseg.app.server import serving
from speckseg.data.cases import as_alignment
from speckseg.data.labels.survey import LabelSpecs, listed_specs
from speckseg.labelling.project import open_project
from speckseg.training.job.record import JobOptions


def label(
    data: PathLike,
    *,
    model: PathLike | None = None,
    predictions: PathLike | None = None,
    port: int = 0,
    browser: bool = True,
    label: LabelSpecs = None,
    ignore_label: LabelSpecs = None,
    channel: str | Sequence[str] | None = None,
    align: str | None = None,
    pretrained: bool | None = None,
    config: Config = None,
    device: str = "auto",
) -> None:
    """Label, review and train in the browser. It prints the page's address, and serves it until it is interrupted.

    Args:
        data: Anything that `train` or `predict` reads, with all, some or no masks.
        model: The folder of a model that drafts and outlines from the start.
        predictions: A folder that `predict` wrote, whose masks are shown as drafts, or beside the true masks.
        port: Of 127.0.0.1. By default any free one.
        browser: False only prints the address.
        label: As in `train`, as are the remaining arguments. They apply to the trainings that the page starts.

    Raises:
        InputError: If the data or the model is faulty, the port is taken, or the data is being labelled already.
    """
    options = JobOptions(
        settings=plan_overrides(config, pretrained=pretrained),
        label=listed_specs(label),
        ignore_label=listed_specs(ignore_label),
        channel=as_list(channel),
        align=as_alignment(align),
    )
    model_folder, prediction_folder = (Path(folder) if folder else None for folder in (model, predictions))
    with (
        open_project(Path(data).absolute(), options, model_folder, prediction_folder, device) as project,
        serving(project, port) as served,
        suppress(KeyboardInterrupt),
    ):
        print(f"Open {served.address()}\nEvery edit is saved at once. Ctrl-C ends the app.", flush=True)
        if browser:
            webbrowser.open(served.address(served.tokens.for_launch))
        while served.thread.is_alive():
            served.thread.join(1)  # Windows delivers Ctrl-C only between waits.
