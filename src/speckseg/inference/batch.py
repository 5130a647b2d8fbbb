"""Predict many cases and videos into one folder, sharing them between processes."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from speckseg.core import distributed
from speckseg.core.parallel import successes
from speckseg.core.progress import track
from speckseg.data.cases import Case
from speckseg.inference.manifest import Manifest
from speckseg.inference.model import Model
from speckseg.inference.outputs import PredictionWriter
from speckseg.inference.video import predict_video

_SHORTEST_INTERVAL_S = 1.0
_LISTING_SHARE = 0.02


def predict_batch(
    model: Model, cases: Sequence[Case], videos: Mapping[Path, str], writer: PredictionWriter
) -> list[str]:
    """What the writer lists as unfinished is predicted. One message comes back for each failure."""
    manifest, failures = writer.manifest, list[str]()
    own_cases = [
        case for case in distributed.share_of(cases) if (entry := writer.entry(case)) and entry.lesions is None
    ]
    open_videos = [video for video in distributed.share_of(list(videos)) if videos[video] not in writer.kept]
    own_videos = [video for video in open_videos if manifest.videos[videos[video]].frames is None]
    for_cases = model.for_cases(len(cases))

    def predict_case(case: Case) -> None:
        writer.source_digest(case.first_image)
        writer.write(case, for_cases.predict(case))

    def predict_one_video(video: Path) -> None:
        with writer.video_folder(video, videos[video]) as folder:
            counts = predict_video(model, video, folder, writer.options.probabilities)
        entry = manifest.videos[videos[video]]
        entry.frames, entry.lesions, entry.warnings = counts

    due_at = time.monotonic() + _SHORTEST_INTERVAL_S
    try:
        for done in (
            successes(predict_case, track(own_cases, "Predicting"), failures, model.cases_at_once),
            successes(predict_one_video, own_videos, failures, 1),
        ):
            for _ in done:
                if (
                    distributed.is_leader() and (now := time.monotonic()) >= due_at
                ):  # So that a killed run can be resumed.
                    writer.finish()
                    due_at = now + max(_SHORTEST_INTERVAL_S, (time.monotonic() - now) / _LISTING_SHARE)
        if distributed.process_count() > 1:
            own = {
                "masks": {writer.file_names[case.name] for case in own_cases},
                "videos": {videos[v] for v in own_videos},
            }
            parts = distributed.gathered([manifest.model_dump(include={**own, "labels": True}), failures])
            failures = [failure for _, theirs in parts for failure in theirs]
            for part in (Manifest.model_validate(listed) for listed, _ in parts):
                manifest.masks |= part.masks
                manifest.videos |= part.videos
    finally:
        if distributed.is_leader():
            writer.finish()
    distributed.barrier()
    return failures
