"""What a folder holds, for the message when nothing in it pairs."""

from collections import defaultdict
from pathlib import Path

from speckseg.io.files import extension
from speckseg.io.walk import walk

_KINDS_SHOWN = 8


def files_seen(root: Path) -> str:
    """A sentence that counts the files by depth, folder name and type. It is empty for a table."""
    if not root.is_dir():
        return ""
    kinds = defaultdict(list)
    for folder, files in walk(root):
        # The folders of single cases count as one.
        place = ["".join(filter(str.isalpha, part)) for part in folder.relative_to(root).parts]
        for path in files:
            kinds[*place, extension(path) or path.suffix.lower()].append(path.relative_to(root).as_posix())
    largest = sorted(kinds.values(), key=len, reverse=True)
    listed = [f"{len(names)} like {names[0]}" if len(names) > 1 else names[0] for names in largest[:_KINDS_SHOWN]]
    if rest := sum(map(len, largest[_KINDS_SHOWN:])):
        listed.append(f"{rest} more")
    return f" These files were seen: {'; '.join(listed)}." if listed else " It holds no files."
