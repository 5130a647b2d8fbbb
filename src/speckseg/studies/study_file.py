"""A study as its TOML file states it."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from speckseg.config.overrides import read_overrides, with_plain_keys
from speckseg.core.errors import InputError, unknown_name, validation_text
from speckseg.evaluation.protocols import PROTOCOLS
from speckseg.model.card import MAX_MEMBERS

SHIPPED_FOLDER = Path(__file__).parent / "shipped"

_MAX_BYTES = 1_000_000
_Settings = Annotated[dict[str, Any], AfterValidator(read_overrides)]
_Words = Annotated[
    list[str | int],
    BeforeValidator(lambda given: [given] if isinstance(given, str | int) else given),
    Field(default=[]),
]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: object) -> object:
        if not isinstance(given, Mapping):
            return given
        table = with_plain_keys(given)
        if unknown := table.keys() - cls.model_fields.keys():
            raise unknown_name("key", min(unknown), cls.model_fields)
        return table


class DataEntry(_Section):
    path: str | None = None
    tests: _Words
    """Folders in the data set's test folder, each scored by itself."""
    label: _Words
    ignore_label: _Words
    channel: _Words
    folds: int | None = Field(None, ge=2, le=MAX_MEMBERS)
    fold: int | None = Field(None, ge=0)
    settings: _Settings = {}

    @model_validator(mode="after")
    def _one_way_to_score(self) -> Self:
        if self.tests and self.folds:
            raise ValueError("tests and folds both say what to score. Keep one")
        return self


class Study(_Section):
    title: str = "Study"
    protocol: Annotated[str, AfterValidator(str.lower)] = "default"
    seeds: Annotated[
        list[Annotated[int, Field(ge=0)]], BeforeValidator(lambda given: [given] if isinstance(given, int) else given)
    ] = Field([0], min_length=1)
    budget: str | None = None
    steps: int | None = None
    size_interval: float | None = Field(None, gt=0)
    settings: _Settings = {}
    data: dict[str, DataEntry] = Field(min_length=1)
    rows: dict[str, _Settings] = Field(min_length=1)
    published: dict[str, dict[str, list[float]]] = {}
    """By test set and row, the figures in the order of the protocol's metrics."""

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        if self.protocol not in PROTOCOLS:
            raise unknown_name("protocol", self.protocol, PROTOCOLS)
        tests = [str(test) for name, entry in self.data.items() for test in entry.tests or [name]]
        for test, by_row in self.published.items():
            if test not in tests:
                raise unknown_name("test set", test, tests)
            if unknown := by_row.keys() - self.rows.keys():
                raise unknown_name("row", min(unknown), self.rows)
        return self


def find_study(name: str) -> Path:
    """A file, or the name of a shipped study."""
    shipped = {path.stem: path for path in sorted(SHIPPED_FOLDER.glob("*.toml"))}
    if Path(name).is_file():
        return Path(name)
    if name.removesuffix(".toml") in shipped:
        return shipped[name.removesuffix(".toml")]
    raise InputError(f"{name}: no such file. The shipped studies are {', '.join(shipped)}.")


def read_study(path: Path) -> Study:
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path}: a study file may be {_MAX_BYTES // 10**6} MB at most.")
    try:
        return Study.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        raise InputError(f"{path}: {validation_text(error)}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: the text is not UTF-8. Save it as UTF-8.") from None
    except (InputError, ValueError) as error:
        raise InputError(f"{path}: {error}") from None
