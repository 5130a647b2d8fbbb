"""inspect: what a data set holds, what is wrong with it, and the plan that training would follow."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from speckseg.api.options import Config, PathLike, as_list, budget_seconds, plan_overrides
from speckseg.config.plan import Plan
from speckseg.core.arrays import Array
from speckseg.core.diameters import equivalent_diameters
from speckseg.core.ownership import OutputFolder, source_of
from speckseg.core.parallel import ordered_map
from speckseg.core.progress import log, track
from speckseg.core.storage import write_json
from speckseg.data.audit.dataset import Audit, audit_dataset
from speckseg.data.audit.findings import findings
from speckseg.data.cases import Case, as_alignment, as_missing_masks
from speckseg.data.labels.case_classes import read_case_classes
from speckseg.data.labels.dust import whole_lesions
from speckseg.data.labels.survey import LabelSpecs
from speckseg.data.masks.entries import mask_file
from speckseg.data.patients.groups import describe_groups
from speckseg.model.runtimes.devices import cpu_minutes, resolve_device
from speckseg.planning.planner import default_budget_s, make_plan
from speckseg.report.page import REPORT_FILE, write_page

_AUDIT_FILE = "audit.json"


def inspect(
    data: PathLike,
    output: PathLike | None = None,
    *,
    label: LabelSpecs = None,
    ignore_label: LabelSpecs = None,
    channel: str | Sequence[str] | None = None,
    missing_masks: str | None = None,
    align: str | None = None,
    fold: int | None = None,
    budget: str | float | None = None,
    network: str | None = None,
    encoder: str | None = None,
    pretrained: bool | None = None,
    recipe: str | None = None,
    config: Config = None,
    device: str = "auto",
    overwrite: bool = False,
) -> dict[str, Any]:
    """Audit a data set, and show the plan that `train` would follow with the same arguments.

    Args:
        data: A folder of images and masks, a table that lists them, or an annotation file.
        output: The folder for audit.json and the report. Without it, nothing is written.
        label: The mask values or segments that form each class. By default they are told from the masks.
        ignore_label: The mask values that are neither lesion nor background.
        channel: The channels to use, if a case has several.
        missing_masks: What an image without a mask is: "unlabelled" leaves it out, and "healthy" counts it as empty.
        align: Brings a case's files onto one grid: "grid" by their headers, or "rigid" by registration.
        fold: The fold that validates.
        budget: The training time to plan for, in seconds or as text such as "10m".
        network: One that `network_costs` lists, or a custom network as module:callable.
        encoder: A timm name, in place of the network's default.
        pretrained: False plans for an encoder with random weights.
        recipe: "paper", or a paper's name, for its training values in place of the planner's rules.
        config: Settings of the plan, as a TOML file or a mapping. The other arguments win over them.
        device: The device to plan for: "auto", "cpu", "mps", "cuda" or "cuda:N".
        overwrite: Also replaces files in `output` that were changed, or are not from these inputs.

    Returns:
        The audit, as in audit.json. Faulty cases are listed under "problems". Measurements are of the training cases.

    Raises:
        InputError: If the data set as a whole cannot be used, or an argument or `output` is faulty.
    """
    overrides = plan_overrides(config, network=network, encoder=encoder, pretrained=pretrained, recipe=recipe)
    if output is not None:
        target = OutputFolder(Path(output), overwrite)
        source = source_of("inspect", [Path(data)], Path(output))
        target.require_free((_AUDIT_FILE, REPORT_FILE), source)
    given_s = budget_seconds(budget)
    audit = audit_dataset(
        Path(data),
        label,
        ignore_label,
        as_list(channel),
        fold,
        missing_masks=as_missing_masks(missing_masks),
        align=as_alignment(align),
    )
    measured = audit.fingerprint
    budget_s = given_s or default_budget_s(measured)
    plan = make_plan(measured, overrides, cpu_minutes(budget_s, resolve_device(device)))
    erased = sum(ordered_map(lambda case: _erased(case, audit, plan), track(audit.side("train"), "Resampling masks")))
    found = {
        "cases": len(audit.cases) + len(audit.test_cases),
        "split": {"train": len(audit.side("train")), "val": len(audit.side("val")), "test": len(audit.test_cases)},
        "groups": len({case.group for case in audit.cases}),
        "example_group": describe_groups(audit.cases),
        "channels": audit.channels,
        "labels": audit.labels.model_dump(mode="json") | {"meaning": audit.labels.describe()},
        "dims": measured.dims,
        "unit": measured.unit,
        "shape": _spread(np.array([case.grid.shape for case in measured.cases])),
        "spacing": _spread(np.array([case.grid.spacing for case in measured.cases])),
        "intensities": [
            {"low": low, "median": median, "high": high} for low, median, high in measured.intensities.tolist()
        ],
        "lesions": {
            "count": len(measured.diameters),
            "diameter": _spread(measured.diameters),
            "healthy_cases": sum(not case.has_lesions for case in measured.cases),
            "erased_by_resampling": erased,
        },
        "budget_s": given_s if plan.training.epochs else budget_s,
        "plan": plan.model_dump(mode="json"),
        "findings": findings(audit),
        "problems": audit.problems,
        "notes": audit.notes,
        "unlabelled": [case.name for case in audit.unlabelled],
        "pairs": [
            {
                "case": case.name,
                "images": {name: str(path) for name, path in case.images.items()},
                "mask": str(file) if case.mask and (file := mask_file(case.mask)) else None,
                "further_masks": [str(mask_file(path)) for path in case.further_masks],
                "group": case.group,
                "split": case.split,
            }
            for case in (*audit.cases, *audit.test_cases)
        ],
    }
    if output is not None:
        with target.staged(source) as scratch:
            _write_report(scratch, found, audit)
        log.info("The report is %s.", target.folder / REPORT_FILE)
    return found


def _write_report(folder: Path, found: dict[str, Any], audit: Audit) -> None:
    from speckseg.report.crops import Place
    from speckseg.report.inspection_page import inspection_page
    from speckseg.report.wording import short

    places = []
    for case in audit.cases:
        facts = audit.facts[case.name]
        diameters = equivalent_diameters(facts.lesion_voxels, facts.grid).tolist()
        for (index, *centre), diameter in zip(facts.lesion_places.tolist(), diameters, strict=True):
            label = audit.labels.classes[int(index)].name
            caption = f"{label}, {short(diameter)} {facts.grid.unit}"
            places.append(Place(case.name, label, tuple(centre), diameter, caption, facts.grid.unit))
    write_json(folder / _AUDIT_FILE, found)
    write_page(folder, inspection_page(found, [*audit.cases, *audit.test_cases], audit.labels, places))


def _erased(case: Case, audit: Audit, plan: Plan) -> int:
    facts = audit.facts[case.name]
    working = facts.working_grid(plan.preprocessing)
    if np.greater_equal(working.shape, np.take(facts.grid.shape, working.axes)).all():
        return 0
    classes = read_case_classes(case, audit.labels, facts.grid)
    lesions = whole_lesions(classes, len(audit.labels.classes), facts.grid)
    return sum(not len(points) for points in working.lesion_points(lesions, working.classes(classes)))


def _spread(values: Array) -> dict[str, Any]:
    low, median, high = np.percentile(values, [0, 50, 100], axis=0).round(4).tolist()
    return {"min": low, "median": median, "max": high}
