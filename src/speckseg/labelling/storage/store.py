"""The project's database. Nothing in it is ever deleted, and an edit is on disk before the page shows it."""

import json
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from speckseg.core.errors import InputError
from speckseg.labelling.drafts import Draft, ProjectModel
from speckseg.labelling.marks import Mark
from speckseg.labelling.versions import Head, Version

DATABASE_FILE = "versions.sqlite"
_FORMAT_VERSION = 1
_WAIT_S = 60
_TABLES = f"""
    CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value TEXT);
    CREATE TABLE IF NOT EXISTS marks (key TEXT PRIMARY KEY, mark BLOB);
    CREATE TABLE IF NOT EXISTS versions (image BLOB, number INTEGER, version TEXT, marks TEXT,
                                         PRIMARY KEY (image, number));
    CREATE TABLE IF NOT EXISTS heads (image BLOB PRIMARY KEY, head TEXT);
    CREATE TABLE IF NOT EXISTS drafts (number INTEGER PRIMARY KEY, image BLOB, draft TEXT, marks TEXT);
    CREATE INDEX IF NOT EXISTS drafts_by_image ON drafts (image);
    CREATE TABLE IF NOT EXISTS models (number INTEGER PRIMARY KEY, model TEXT);
    PRAGMA user_version = {_FORMAT_VERSION};
"""


class Store:
    """Cases go by their `case_key`. Threads share one store, and the training's process opens its own."""

    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._path = workspace / DATABASE_FILE
        self._lock = threading.RLock()
        with self._naming_file():
            self._database = sqlite3.connect(self._path, timeout=_WAIT_S, autocommit=True, check_same_thread=False)
            (format_version,) = self._database.execute("PRAGMA user_version").fetchone()
            if format_version > _FORMAT_VERSION:
                raise InputError(f"{self._path}: a newer speckseg wrote it. Upgrade speckseg.")
            if not format_version:
                self._database.executescript(f"BEGIN; {_TABLES} COMMIT;")

    def close(self) -> None:
        with self._lock:
            self._database.close()

    @property
    def stamp(self) -> str:
        """It changes whenever any process changes anything."""
        return f"{self._rows('PRAGMA data_version')[0][0]}-{self._database.total_changes}"

    def setting(self, name: str) -> Any:
        rows = self._rows("SELECT value FROM settings WHERE name = ?", name)
        return json.loads(rows[0][0]) if rows else None

    def set_setting(self, name: str, value: object) -> None:
        self._rows("REPLACE INTO settings VALUES (?, ?)", name, json.dumps(value))

    def heads(self) -> dict[str, Head]:
        """Without their marks."""
        rows = self._rows("SELECT image, head FROM heads")
        return {_key(image): Head.model_validate_json(head) for image, head in rows}

    def head(self, key: str) -> Head:
        rows = self._rows("SELECT head FROM heads WHERE image = ?", _image(key))
        head = Head.model_validate_json(rows[0][0]) if rows else Head()
        return head.model_copy(update={"version": self.version(key, head.version.number)})

    def version(self, key: str, number: int) -> Version:
        if not number:
            return Version()
        rows = self._rows("SELECT version, marks FROM versions WHERE image = ? AND number = ?", _image(key), number)
        if not rows:
            raise InputError(f"This case has no version {number}.")
        return Version.model_validate_json(rows[0][0]).model_copy(update={"marks": self._marks(rows[0][1])})

    def history(self, key: str) -> list[tuple[Version, int]]:
        """Each version without its marks, and how many it has. The newest is first."""
        query = "SELECT version, json_array_length(marks) FROM versions WHERE image = ? ORDER BY number DESC"
        return [(Version.model_validate_json(version), count) for version, count in self._rows(query, _image(key))]

    def next_number(self, key: str) -> int:
        return int(self._rows("SELECT count(*) + 1 FROM versions WHERE image = ?", _image(key))[0][0])

    def move_head(self, key: str, head: Head, known: Sequence[Mark]) -> None:
        """Its version is added, if it is new. The `known` marks are stored already."""
        version = head.version
        with self._transaction():
            if version.number == self.next_number(key):
                row = _image(key), version.number, version.model_dump_json(), self._add_marks(version.marks, known)
                self._rows("INSERT INTO versions VALUES (?, ?, ?, ?)", *row)
            self._rows("REPLACE INTO heads VALUES (?, ?)", _image(key), head.model_dump_json())

    def add_draft(self, key: str, draft: Draft) -> int:
        with self._transaction():
            row = _image(key), draft.model_dump_json(), self._add_marks(draft.marks)
            return int(self._rows("INSERT INTO drafts VALUES (NULL, ?, ?, ?) RETURNING number", *row)[0][0])

    def draft(self, key: str, number: int) -> Draft:
        rows = self._rows("SELECT draft, marks FROM drafts WHERE image = ? AND number = ?", _image(key), number)
        if not rows:
            raise InputError(f"This case has no draft {number}.")
        return Draft.model_validate_json(rows[0][0]).model_copy(update={"marks": self._marks(rows[0][1])})

    def latest_draft(self, key: str) -> int | None:
        number: int | None = self._rows("SELECT max(number) FROM drafts WHERE image = ?", _image(key))[0][0]
        return number

    def drafted_keys(self) -> set[str]:
        return {_key(image) for (image,) in self._rows("SELECT DISTINCT image FROM drafts")}

    def add_model(self, folder: Path, digest: str, class_numbers: Sequence[int]) -> None:
        is_own = folder.is_relative_to(self._workspace)
        place = folder.relative_to(self._workspace) if is_own else folder.resolve()
        self._rows("INSERT INTO models VALUES (NULL, ?)", json.dumps([place.as_posix(), digest, class_numbers]))

    def models(self) -> list[ProjectModel]:
        """The oldest first."""
        rows = [(number, *json.loads(model)) for number, model in self._rows("SELECT * FROM models ORDER BY number")]
        return [
            ProjectModel(number, self._workspace / place, digest, tuple(class_numbers))
            for number, place, digest, class_numbers in rows
        ]

    def _add_marks(self, marks: Sequence[Mark], known: Sequence[Mark] = ()) -> str:
        stored = {mark.key for mark in known}
        for mark in (mark for mark in marks if mark.key not in stored):
            packed = zlib.compress(mark.model_dump_json().encode(), 1)
            self._rows("INSERT OR IGNORE INTO marks VALUES (?, ?)", mark.key, packed)
        return json.dumps([mark.key for mark in marks])

    def _marks(self, keys: str) -> tuple[Mark, ...]:
        query = "SELECT mark FROM json_each(?) AS listed JOIN marks ON marks.key = listed.value ORDER BY listed.key"
        return tuple(Mark.model_validate_json(zlib.decompress(packed)) for (packed,) in self._rows(query, keys))

    def _rows(self, statement: str, *values: object) -> list[Any]:
        with self._lock, self._naming_file():
            return self._database.execute(statement, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._lock:
            self._rows("BEGIN IMMEDIATE")
            try:
                yield
                self._rows("COMMIT")
            finally:
                if self._database.in_transaction:
                    self._rows("ROLLBACK")

    @contextmanager
    def _naming_file(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise OSError(f"{self._path}: {error}") from error


def _image(key: str) -> bytes:
    """A file's name need not be valid text."""
    return key.encode(errors="surrogateescape")


def _key(image: bytes) -> str:
    return image.decode(errors="surrogateescape")
