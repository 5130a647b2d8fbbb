"""compare: paired differences between evaluations of the same cases."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from speckseg.api.options import PathLike
from speckseg.core.errors import InputError
from speckseg.core.ownership import OutputFolder, source_of
from speckseg.core.progress import log
from speckseg.core.storage import write_json
from speckseg.data.names import distinct_names
from speckseg.evaluation.comparison import Comparison, compare_evaluations
from speckseg.evaluation.folder import SUMMARY_FILE, Sources, read_evaluation


def compare(
    evaluations: Sequence[PathLike] | Mapping[str, PathLike],
    output: PathLike | None = None,
    *,
    size_interval: float | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Compare evaluations of the same cases, each with the first.

    Args:
        evaluations: Two or more folders that `evaluate` wrote. A mapping names the models; otherwise their folders do.
        output: The folder for the tables and the report. Without it, nothing is written.
        size_interval: The width of the size curve's intervals, as a share of the image.
        overwrite: Also replaces files in `output` that were changed, or are not from these inputs.

    Returns:
        The summary, as in summary.json, with each paired difference's interval and p-value.

    Raises:
        InputError: If a folder holds no evaluation, the evaluations differ in their cases, truth or rules, or an
            argument or `output` is faulty.
    """
    if isinstance(evaluations, Mapping):
        folders = {name: Path(folder) for name, folder in evaluations.items()}
    else:
        paths = [Path(folder).resolve() for folder in evaluations]
        folders = dict(zip(distinct_names(paths), paths, strict=True))
    if len(folders) < 2:
        raise InputError("A comparison needs two or more evaluation folders.")
    if size_interval is not None and not size_interval > 0:
        raise InputError("The size interval must be above 0.")
    comparison, sources = compare_folders(folders, size_interval)
    if output is not None:
        inputs = [folder / SUMMARY_FILE for folder in folders.values()]
        source = source_of("compare", sorted(inputs), Path(output))
        with OutputFolder(Path(output), overwrite, inputs).staged(source) as scratch:
            write_comparison(scratch, comparison, sources)
    return comparison.summary


def compare_folders(folders: Mapping[str, Path], size_interval: float | None) -> tuple[Comparison, list[Sources]]:
    stored = {name: read_evaluation(folder) for name, folder in folders.items()}
    comparison = compare_evaluations({name: evaluation for name, (evaluation, _) in stored.items()}, size_interval)
    for note in comparison.notes:
        log.warning("%s", note)
    return comparison, [sources for _, sources in stored.values()]


def write_comparison(folder: Path, comparison: Comparison, sources: Sequence[Sources]) -> None:
    from speckseg.report.comparison_page import comparison_page
    from speckseg.report.comparison_tables import write_comparison_tables
    from speckseg.report.page import write_page

    write_comparison_tables(folder, comparison.summary)
    write_json(folder / SUMMARY_FILE, comparison.summary)
    write_page(folder, comparison_page(comparison, sources))
