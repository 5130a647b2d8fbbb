"""A project's state as the page reads it. page/types.js describes the same shapes."""

from collections.abc import Collection
from typing import Any

import numpy as np

from speckseg.core.diameters import longest_diameter
from speckseg.labelling.display import Display
from speckseg.labelling.drafts import Draft
from speckseg.labelling.loop.learning_curve import RECENT_CASES, learning_curve
from speckseg.labelling.marks import Mark, in_state, points_of, runs_of
from speckseg.labelling.open_case import OpenCase, View
from speckseg.labelling.project import Project
from speckseg.labelling.versions import status_of

type Json = dict[str, Any]

_MOST_SAMPLED_VOXELS = 100_000


def project_message(project: Project) -> Json:
    names = [case.name for case in project.cases]
    return {"title": project.source.resolve().name, "names": names, "first": project.first_case()}


def progress_message(project: Project, known_stamp: str) -> Json:
    """The overview is left out while it is as the page knows it."""
    training = project.training
    stamp = project.store.stamp
    return {
        "stamp": stamp,
        "overview": None if stamp == known_stamp else _overview(project),
        "training": {
            "isRunning": training.is_running,
            "stage": training.news.stage,
            "elapsedS": training.stage_s if training.is_running else 0,
            "expectedS": training.news.expected_s,
            "problem": training.news.problem,
            "approvalsLeft": training.approvals_left if training.goes_on else None,
        },
    }


def _overview(project: Project) -> Json:
    heads, model, classes = project.heads(), project.model, project.classes
    curve = learning_curve(heads)
    return {
        "statuses": project.statuses(),
        "changes": [head.changes for head in heads],
        "lesionCounts": [head.lesions if head.changes else None for head in heads],
        "model": model and str(model.folder),
        "classes": [
            {"name": entry.name, "colour": classes.colour(number)}
            for number, entry in enumerate(classes.labels.classes, 1)
        ],
        "curve": [{"case": point.case, "dice": point.score.dice, "meanDice": point.recent.dice} for point in curve],
        "recent": curve[-1].recent.model_dump() | {"cases": len(curve[-RECENT_CASES:])} if curve else None,
    }


def image_message(project: Project, case: OpenCase) -> Json:
    image, grid = case.image, case.image.grid
    names = list(project.cases[case.number].images)
    is_colour = image.channels == 3 and len(names) == 1 and (grid.is_planar or image.array.dtype == np.uint8)
    if len(names) != image.channels:
        is_named = len(project.layer_names) == image.channels
        numbered = [f"Channel {number + 1}" for number in range(image.channels)]
        names = ["Red", "Green", "Blue"] if is_colour else list(project.layer_names) if is_named else numbered
    return {
        "number": case.number,
        "shape": grid.shape,
        "spacing": grid.spacing,
        "unit": grid.unit,
        "sides": case.display.sides(),
        "valueType": case.display.type_name,
        "channels": names,
        "isColour": is_colour,
        "windows": case.display.windows(),
    }


def predicted_marks(view: View) -> list[Mark]:
    prediction = _prediction(view)
    return in_state("proposed", prediction.marks) if prediction else []


def _prediction(view: View) -> Draft | None:
    """The view's draft, if a model made all of it."""
    draft = view.draft
    return draft if draft and all(mark.origin == "model" for mark in draft.marks) else None


def view_message(case: OpenCase, view: View, known: Collection[str]) -> Json:
    """The marks with the `known` keys are not described again."""
    version, draft = view.head.version, view.draft
    prediction = _prediction(view)
    predicted = predicted_marks(view)
    has_mask = version.in_file is not None
    marks = {mark.key: mark for mark in (*view.marks, *predicted)}
    return {
        "changes": view.head.changes,
        "status": status_of(view.head, has_mask, draft is not None),
        "hasMask": has_mask,
        "draft": view.draft_number,
        "hasNewerDraft": case.has_newer_than(draft),
        "draftDice": prediction.score(version.accepted).dice if prediction and has_mask else None,
        "draftIsFairTest": bool(draft and draft.is_fair_test),
        "warnings": draft.warnings if draft else [],
        "canUndo": version.parent is not None,
        "canRedo": bool(view.head.undone),
        "complete": [case.display.region(region) for region in version.complete],
        "listed": [mark.key for mark in view.marks],
        "predicted": [mark.key for mark in predicted],
        "selected": view.selected and view.selected.key,
        "marks": [_mark_message(mark, case.display) for key, mark in marks.items() if key not in known],
    }


def history_message(case: OpenCase) -> Json:
    rows = [
        {"number": version.number, "action": version.action, "madeAt": version.made_at}
        | {"marks": count, "isMask": version.in_file == version.number}
        for version, count in case.history()
    ]
    return {"versions": rows}


def _mark_message(mark: Mark, display: Display) -> Json:
    grid = display.grid
    voxels = display.flat(mark.voxels)
    runs = runs_of(voxels)
    starts, lengths = np.reshape(runs, (-1, 2)).T
    # The ends of the runs bound a flood, and a sample of it finds the middle.
    sample = points_of(voxels[:: 1 + len(voxels) // _MOST_SAMPLED_VOXELS], grid.shape)
    points = np.concatenate([sample, points_of(np.append(starts, starts + lengths - 1), grid.shape)])
    offsets = (sample - sample.mean(axis=0)) * grid.spacing
    return {
        "key": mark.key,
        "state": mark.state,
        "origin": mark.origin,
        "classNumber": mark.class_number,
        "confidence": mark.confidence,
        "runs": runs,
        "low": points.min(axis=0).tolist(),
        "past": (points.max(axis=0) + 1).tolist(),
        "centre": sample[np.square(offsets).sum(axis=1).argmin()].tolist(),
        "voxels": len(voxels),
        "diameter": longest_diameter(points, grid),
        "inside": list(map(display.voxel, mark.clicks.inside)),
        "outside": list(map(display.voxel, mark.clicks.outside)),
    }
