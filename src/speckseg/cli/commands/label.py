"""speckseg label."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import speckseg
from speckseg.cli import options


def label(
    data: Annotated[Path, Argument(help="A folder, a CSV, an image or a video, with all, some or no masks.")],
    model: Annotated[Path | None, Option(help="A model that drafts and outlines from the start.")] = None,
    predictions: Annotated[Path | None, Option(help="A folder of predictions to review.")] = None,
    port: Annotated[int, Option(help="On 127.0.0.1. Any free one unless given.", show_default=False)] = 0,
    browser: Annotated[bool, Option(help="Open the page in the browser.")] = True,
    label: options.Label = None,
    ignore_label: options.IgnoreLabel = None,
    channel: options.Channel = None,
    align: options.Align = None,
    pretrained: options.Pretrained = None,
    config: options.Config = None,
    device: options.Device = "auto",
) -> None:
    """Label, review and train in the browser."""
    speckseg.label(**options.passed_on(locals()))
