"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Data = Annotated[Path, Argument(help="A folder of images and masks, or a CSV that lists them.")]
Output = Annotated[Path, Option("--output", "-o", help="The folder to write.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Also replace files that were changed, or are not from these inputs.")
]
Json = Annotated[bool, Option("--json", help="Print JSON alone.")]
Label = Annotated[
    list[str] | None, Option(help="A class, as 1 or core=1,4. Repeatable. The rest, and background=NAME, is no class.")
]
IgnoreLabel = Annotated[list[str] | None, Option(help="A mask value that counts as neither lesion nor background.")]
Channel = Annotated[list[str] | None, Option(help="Use only this channel, such as t1ce. Repeatable.")]
Budget = Annotated[str | None, Option(help="The time for the whole command, such as 90s, 10m or 2h.")]
Steps = Annotated[int | None, Option(help="Train this many steps; with --seed it repeats exactly on the CPU.")]
Network = Annotated[
    str | None, Option(help="speck (the default), a name from 'speckseg networks', or module:callable.")
]
Encoder = Annotated[str | None, Option(help="A timm model, such as resnet34.a1_in1k.")]
Pretrained = Annotated[bool | None, Option(help="Start the encoder from ImageNet weights (the default).")]
Recipe = Annotated[str | None, Option(help="auto (the default), paper (the network's paper), or one such as cfanet.")]
Config = Annotated[Path | None, Option(help="A TOML file of plan settings.")]
HeldOutFold = Annotated[int | None, Option(help="Validate on this fold and train on the others.")]
Fold = Annotated[int | None, Option(help="Take only this fold's cases.")]
Split = Annotated[str | None, Option(help="Take only the train, val or test cases.")]
Device = Annotated[str, Option(help="auto, cpu, mps, cuda or cuda:N.")]
SizeInterval = Annotated[float | None, Option(help="The width of the size curve's intervals, as a share of the image.")]
MissingMasks = Annotated[
    str | None, Option(help="What an image without a mask is: unlabelled (left out) or healthy (empty).")
]
Align = Annotated[
    str | None, Option(help="Bring files onto one grid: grid (by their headers) or rigid (by registration).")
]
MinSize = Annotated[float, Option(help="Count only lesions this large (mm³, mm² in 2D, or pixels if uncalibrated).")]


def passed_on(parameters: dict[str, Any]) -> dict[str, Any]:
    """Those of a command's parameters that its Python function takes."""
    return {name: value for name, value in parameters.items() if name != "as_json"}
