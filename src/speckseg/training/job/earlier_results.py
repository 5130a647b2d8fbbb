"""What an earlier training left in a model's run/ folder."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from speckseg.core.ownership import RECORD_FILE, OutputFolder, require_no_input_among
from speckseg.core.progress import log
from speckseg.core.storage import require_replaceable
from speckseg.data.layouts.predictions import MANIFEST_FILE
from speckseg.evaluation.folder import EVALUATION_FILES
from speckseg.inference.manifest import TABLE_FILES, read_manifest
from speckseg.inference.outputs import case_files
from speckseg.io.files import files_behind
from speckseg.model.folder import CHECKPOINT_FILE, HISTORY_FILE, MODEL_FILES, PREDICTIONS_FOLDER, RUN_FOLDER, SPLIT_FILE
from speckseg.report.page import REPORT_FILE

_CORRECTED_FOLDER = "corrected"


def earlier_results(model: Path) -> list[Path]:
    """The files by which run/ describes an earlier model. The split, the call and files that users added are none."""
    run = model / RUN_FOLDER
    files = [run / name for name in (CHECKPOINT_FILE, HISTORY_FILE, REPORT_FILE, *EVALUATION_FILES)]
    if manifest := read_manifest(predictions := run / PREDICTIONS_FOLDER):
        files += [path for name in manifest.masks for path in case_files(predictions, manifest.labels, name, name)]
        files += [predictions / name for name in (MANIFEST_FILE, *TABLE_FILES, RECORD_FILE)]
    for fold in run.glob("fold-*/"):
        files += [*(fold / name for name in MODEL_FILES), fold / RUN_FOLDER / SPLIT_FILE, *earlier_results(fold)]
    # A name in predictions.json must not lead out of the folder.
    return [path for path in files if path.is_file() and path.parent.resolve().is_relative_to(run.resolve())]


def clear_earlier_results(model: Path, inputs: Iterable[Path]) -> None:
    """Delete them, but for the predictions that a person has changed, which move to run/corrected."""
    run = model / RUN_FOLDER
    files = earlier_results(model)
    require_no_input_among(files, inputs)
    require_replaceable(files)
    _set_aside(sorted(set(_changed_predictions(files)).intersection(files)), run)
    for path in files:
        path.unlink(missing_ok=True)
    folders = {folder for path in files for folder in path.parents if run in folder.parents}
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):  # It holds a user's file.
            folder.rmdir()


def _changed_predictions(files: Sequence[Path]) -> Iterator[Path]:
    """The files of prediction folders that no record shows to be as speckseg wrote them. An image stays whole."""
    for folder in (path.parent for path in files if path.name == MANIFEST_FILE):
        output = OutputFolder(folder)
        results = {path for path in files if folder in path.parents} - {folder / MANIFEST_FILE, folder / RECORD_FILE}
        changed = {path for path in results if not output.sources(path.relative_to(folder).as_posix())}
        for path in results:
            parts = files_behind(path)
            if not changed.isdisjoint(parts):
                yield from parts


def _set_aside(files: Sequence[Path], run: Path) -> None:
    if not files:
        return
    names = itertools.chain([_CORRECTED_FOLDER], (f"{_CORRECTED_FOLDER}-{number}" for number in itertools.count(2)))
    home = next(run / name for name in names if not (run / name).exists())
    for path in files:
        target = home / path.relative_to(run)
        target.parent.mkdir(parents=True, exist_ok=True)
        path.rename(target)
    log.warning(
        "%d file(s) of the earlier predictions, such as %s, may hold corrections, and are kept in %s. To train on "
        "them, put them among the data set's masks.",
        len(files),
        files[0].name,
        home,
    )
