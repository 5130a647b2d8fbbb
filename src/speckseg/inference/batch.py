"""Predict many cases and videos into one folder, sharing them between processes."""

import itertools
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from speckseg.core import distributed
from speckseg.core.parallel import successes
from speckseg.core.progress import track
from speckseg.data.cases import Case
from speckseg.inference.manifest import Manifest
from speckseg.inference.model import MANY_FRAMES, Model
from speckseg.inference.outputs import PredictionWriter
from speckseg.inference.video import predict_video

_SHORTEST_INTERVAL_S = 1.0
_LISTING_SHARE = 0.02


def predict_batch(
    model: Model,
    cases: Sequence[Case],
    videos: Mapping[Path, str],
    writer: PredictionWriter,
    models_by_case: Mapping[str, Model],
) -> list[str]:
    """What the writer lists as unfinished is predicted. One message comes back for each failure."""
    manifest = writer.manifest
    failures: list[str] = []
    due_cases = [
        case for case in distributed.share_of(cases) if (entry := writer.entry(case)) and entry.lesions is None
    ]
    due_videos = [
        video
        for video in distributed.share_of(list(videos))
        if videos[video] not in writer.kept and manifest.videos[videos[video]].frames is None
    ]
    usual_model = model.for_cases(len(cases))

    def predict_case(case: Case) -> None:
        writer.source_digest(case.first_image)
        writer.write(case, models_by_case.get(case.name, usual_model).predict(case))

    def predict_one_video(video: Path) -> None:
        name = videos[video]
        with writer.video_folder(video, name) as folder:
            finished = predict_video(model.for_cases(MANY_FRAMES), video, folder, manifest.videos[name], writer.options)
        manifest.videos[name] = finished

    listing_due_at = time.monotonic() + _SHORTEST_INTERVAL_S
    try:
        for _ in itertools.chain(
            successes(predict_case, track(due_cases, "Predicting"), failures, model.cases_at_once),
            successes(predict_one_video, due_videos, failures, 1),
        ):
            now = time.monotonic()
            if distributed.is_leader() and now >= listing_due_at:  # So that a killed run can be resumed.
                writer.finish()
                listing_due_at = now + max(_SHORTEST_INTERVAL_S, (time.monotonic() - now) / _LISTING_SHARE)
        if distributed.process_count() > 1:
            masks = {writer.file_names[case.name] for case in due_cases}
            failures = _exchange(manifest, masks, {videos[video] for video in due_videos}, failures)
    finally:
        if distributed.is_leader():
            writer.finish()
    distributed.barrier()
    return failures


def _exchange(manifest: Manifest, masks: set[str], videos: set[str], failures: list[str]) -> list[str]:
    """Send these entries to the other processes, and list theirs. Returns the failures of all."""
    entries = manifest.model_dump(include={"masks": masks, "videos": videos, "labels": True})
    all_failures = []
    for their_entries, their_failures in distributed.gathered([entries, failures]):
        part = Manifest.model_validate(their_entries)
        manifest.masks |= part.masks
        manifest.videos |= part.videos
        all_failures += their_failures
    return all_failures
