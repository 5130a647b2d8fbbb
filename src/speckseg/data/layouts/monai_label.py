"""MONAI Label's store: scans at the top, approved masks in labels/final, and drafts in other folders of labels/."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from speckseg.data.cases import Dataset
from speckseg.data.layouts.folders import pair_files

_INDEX_FILE = "datastore_v2.json"


def read(root: Path, files: Sequence[Path], known_channels: Collection[str]) -> Dataset | None:
    labels, approved = root / "labels", root / "labels/final"
    if not (approved.is_dir() or (labels.is_dir() and (root / _INDEX_FILE).is_file())):
        return None
    drafts = {path for path in files if path.is_relative_to(labels) and not path.is_relative_to(approved)}
    aliases = {path: labels / path.relative_to(approved) for path in files if path.is_relative_to(approved)}
    dataset = pair_files(root, [path for path in files if path not in drafts], known_channels, aliases)
    notes = [f"{len(drafts)} masks outside {approved} are not approved, and are passed over."] if drafts else []
    return replace(dataset, class_names=_class_names(root / _INDEX_FILE), unused=sorted(drafts), notes=notes)


def _class_names(index: Path) -> dict[int, str]:
    """The names on which all approved masks agree. The store works without them."""
    names = defaultdict(set)
    try:
        for scan in json.loads(index.read_bytes())["objects"].values():
            info = scan.get("labels", {}).get("final", {}).get("info", {})
            for label in info.get("label_info") or info.get("params", {}).get("label_info", ()):
                names[int(label["idx"])].add(str(label["name"]))
    except OSError, ValueError, KeyError, TypeError, AttributeError:
        return {}
    return {value: min(found) for value, found in names.items() if len(found) == 1}
