"""From what a caller holds to what the command reads: paths as they are, and all else as JSON Lines."""

import datetime
import importlib.util
import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, is_dataclass
from typing import IO, Any

import narwhals as nw

from ._errors import Error


@dataclass
class Inputs:
    paths: list[str] = field(default_factory=list)
    records: list[Mapping[Any, object]] = field(default_factory=list)
    frame: nw.DataFrame[Any] | None = None

    @classmethod
    def of(cls, given: object) -> "Inputs":
        if isinstance(given, str | os.PathLike):
            return cls(paths=[os.fsdecode(given)])
        if (frame := _as_frame(given)) is not None:
            if frame.is_empty():
                raise Error("the frame is empty", "check the filter or the query that made it")
            return cls(frame=frame)
        if not isinstance(given, Iterable) or isinstance(given, Mapping | bytes):
            raise Error(f"cannot map a {type(given).__name__}", "give a path, a frame, or a list of dicts or strings")
        # The members of an Arrow array are wrappers, which hide a null.
        items = given.to_pylist() if hasattr(given, "to_pylist") else list(given)
        if not items:
            raise Error("the list is empty", "check the filter or the pattern that made it")
        if all(isinstance(item, os.PathLike) for item in items):
            return cls(paths=[os.fsdecode(item) for item in items])
        return cls(records=[_record(item) for item in items])

    def write(self, file: IO[bytes]) -> None:
        encode = json.JSONEncoder(default=_plain).encode
        for record in self.records if self.frame is None else _records(self.frame):
            file.write(encode({str(name): _or_null(value) for name, value in record.items()}).encode() + b"\n")


def _record(item: object) -> Mapping[Any, object]:
    if is_dataclass(item) and not isinstance(item, type):
        item = asdict(item)
    elif dump := getattr(item, "model_dump", None):
        item = dump(mode="json")
    return item if isinstance(item, Mapping) else {"text": item}


def _as_frame(given: object) -> nw.DataFrame[Any] | None:
    try:
        found: object = nw.from_native(given, allow_series=True, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise Error("two of the frame's columns have the same name", "rename or drop one") from error
    if found is given and hasattr(given, "__arrow_c_stream__") and not isinstance(given, nw.Series | nw.DataFrame):
        found = nw.from_arrow(given, backend="pyarrow" if importlib.util.find_spec("pyarrow") else "polars")
    if isinstance(found, nw.Series):
        found = found.alias(found.name or "text").to_frame()
    if isinstance(found, nw.LazyFrame):
        found = found.collect()
    if not isinstance(found, nw.DataFrame):
        return None
    if len({str(name) for name in found.columns}) < len(found.columns):
        raise Error("two of the frame's columns have the same name as text", "rename or drop one")
    # What the caller changes later must not stand beside answers about what was there before.
    return found.clone()


def _records(frame: nw.DataFrame[Any]) -> Iterator[dict[str, object]]:
    # Column by column, since pandas would give all the values of a row one type.
    columns = [column.to_list() for column in frame.iter_columns()]
    names = frame.columns
    return (dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True))


def _or_null(value: object) -> object:
    return None if isinstance(value, float) and math.isnan(value) else value


def _plain(value: object) -> object:
    """A value that JSON has no type for."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        # Its own order differs in each process, which would make it a new record to pay for.
        return sorted(value, key=str)
    if type(value).__name__ in ("datetime64", "timedelta64"):
        return None if str(value) == "NaT" else str(value)
    if isinstance(value, bytes):
        return f"({len(value):,} bytes)"
    if to_list := getattr(value, "tolist", None):
        return to_list()
    return str(value)
