"""What an earlier training left in a model's run/ folder."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from speckseg.core.ownership import RECORD_FILE, require_no_input_among
from speckseg.data.layouts.predictions import MANIFEST_FILE
from speckseg.evaluation.folder import EVALUATION_FILES
from speckseg.inference.manifest import LESIONS_FILE, read_manifest
from speckseg.inference.outputs import case_files
from speckseg.model.folder import CHECKPOINT_FILE, HISTORY_FILE, MODEL_FILES, PREDICTIONS_FOLDER, RUN_FOLDER, SPLIT_FILE
from speckseg.report.page import REPORT_FILE


def earlier_results(model: Path) -> list[Path]:
    """The files by which run/ describes an earlier model. The split, the call and users' files are none."""
    run = model / RUN_FOLDER
    files = [run / name for name in (CHECKPOINT_FILE, HISTORY_FILE, REPORT_FILE, *EVALUATION_FILES)]
    if manifest := read_manifest(predictions := run / PREDICTIONS_FOLDER):
        files += [path for name in manifest.masks for path in case_files(predictions, manifest.labels, name, name)]
        files += [predictions / name for name in (MANIFEST_FILE, LESIONS_FILE, RECORD_FILE)]
    for fold in run.glob("fold-*/"):
        files += [*(fold / name for name in MODEL_FILES), fold / RUN_FOLDER / SPLIT_FILE, *earlier_results(fold)]
    # A name in predictions.json must not lead out of the folder.
    return [path for path in files if path.is_file() and path.parent.resolve().is_relative_to(run.resolve())]


def clear_earlier_results(model: Path, inputs: Iterable[Path]) -> None:
    files = earlier_results(model)
    require_no_input_among(files, inputs)
    for path in files:
        path.unlink()
    folders = {folder for path in files for folder in path.parents if model / RUN_FOLDER in folder.parents}
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):  # It holds a user's file.
            folder.rmdir()
