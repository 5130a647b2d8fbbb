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
from speckseg.studies.rivals.methods import METHODS

SHIPPED_FOLDER = Path(__file__).parent / "shipped"
HEALTHY_MARKED = "healthy_marked"
"""The share of the healthy cases that have a false alarm."""
SWEPT_METRICS = ("aupr", "froc")
"""Those that need probabilities."""

_MAX_BYTES = 1_000_000
_Settings = Annotated[dict[str, Any], AfterValidator(read_overrides)]
_Words = Annotated[
    list[str | int],
    BeforeValidator(lambda given: [given] if isinstance(given, str | int) else given),
    Field(default=[]),
]


def _read_row(given: dict[str, Any]) -> dict[str, Any]:
    """Plan settings, or else a rival method alone."""
    row = with_plain_keys(given)
    if "method" not in row:
        return read_overrides(row)
    method = str(row.pop("method")).lower()
    if method not in METHODS:
        raise unknown_name("method", method, METHODS)
    if row:
        raise InputError(f"The method '{method}' takes no settings. Remove '{min(row)}'.")
    return {"method": method}


_Row = Annotated[dict[str, Any], AfterValidator(_read_row)]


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
    table: str | None = None
    """The CSV in the data set's folder that lists its cases."""
    tests: _Words
    """Folders in the data set's test folder, each scored by itself."""
    healthy: _Words
    """Folders of images without lesions or masks, from the data set's folder. They are only scored."""
    label: _Words
    ignore_label: _Words
    channel: _Words
    folds: int | None = Field(None, ge=2, le=MAX_MEMBERS)
    fold: int | None = Field(None, ge=0)
    budget: str | None = None
    steps: int | None = None
    settings: _Settings = {}
    rows: dict[str, _Row] = {}
    """On this data set, these take the place of the study's rows of the same name."""

    @model_validator(mode="after")
    def _one_way_to_score(self) -> Self:
        if self.tests and self.folds:
            raise ValueError("tests and folds both say what to score. Keep one")
        if self.tests and self.table:
            raise ValueError("tests and table both say where the cases are. Keep one")
        return self


class Measure(_Section):
    data: str
    tests: _Words
    """By default, all of the data set's but the healthy ones."""
    metric: Annotated[str, AfterValidator(str.lower)] | None = None
    """By default, the protocol's first."""
    under_share: float | None = Field(None, gt=0, le=1)
    """Only the cases whose target covers less of the image than this."""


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
    rows: dict[str, _Row] = Field(min_length=1)
    measures: dict[str, Measure] = {}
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
        for name, entry in self.data.items():
            if unknown := entry.rows.keys() - self.rows.keys():
                raise unknown_name("row", min(unknown), self.rows)
            if entry.healthy and not self.measures:
                raise InputError(f"data.{name}: only a measure shows healthy images. Add one with '{HEALTHY_MARKED}'.")
        for measure in self.measures.values():
            self._check(measure)
        return self

    def tests_of(self, measure: Measure) -> list[str]:
        return list(map(str, measure.tests or self.data[measure.data].tests or [measure.data]))

    def _check(self, measure: Measure) -> None:
        if measure.data not in self.data:
            raise unknown_name("data set", measure.data, self.data)
        entry = self.data[measure.data]
        tests = list(map(str, (*(entry.tests or [measure.data]), *entry.healthy)))
        if unknown := set(self.tests_of(measure)) - set(tests):
            raise unknown_name("test set", min(unknown), tests)
        protocol = PROTOCOLS[self.protocol]
        pooled = (HEALTHY_MARKED,) if protocol.by_slice else (HEALTHY_MARKED, *SWEPT_METRICS)
        if measure.metric not in (None, *protocol.metrics, *pooled):
            raise unknown_name("metric", str(measure.metric), (*protocol.metrics, *pooled))
        if measure.under_share and measure.metric in pooled:
            raise InputError(f"The metric {measure.metric} is not given by size. Remove under_share.")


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
