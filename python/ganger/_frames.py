"""A map's rows as a frame: the caller's own rows and columns, then the fields."""

import contextlib
import importlib
import json
from collections.abc import Sequence
from typing import Any, Literal

import narwhals as nw

from ._command import Json

Backend = Literal["pandas", "polars", "pyarrow"]
REMARKS = ("error", "notes", "confidence", "escalated", "corrected", "file")


def to_frame(
    backend: Backend, rows: Sequence[Json], fields: dict[str, list[Any]], source: nw.DataFrame[Any] | None
) -> object:
    """`source` is the frame that the rows' indexes are positions in."""
    if source is None:
        base = _frame(backend, columns([row["input"] for row in rows], "value"))
    else:
        picked = source[[row["index"] for row in rows], :]
        unwanted = [name for name in source.columns if rows and str(name) not in rows[0]["input"]]
        base = _convert(picked.drop(unwanted), backend)
    added = dict(fields)
    if any(row["status"] != "succeeded" for row in rows):
        added["ganger_status"] = [row["status"] for row in rows]
    coverages = [row["coverage"] for row in rows if row.get("coverage")]
    if any(coverage["covered"] < coverage["inputs"] for coverage in coverages):
        added["ganger_coverage"] = [row.get("coverage") for row in rows]
    added |= {f"ganger_{key}": [row.get(key) for row in rows] for key in REMARKS if any(row.get(key) for row in rows)}

    native = base.to_native()
    taken = set(base.columns)
    for name, values in added.items():
        while name in taken:
            name += "_output"
        taken.add(name)
        column = _column(backend, values)
        if backend == "pandas":
            native = native.copy(deep=False)
            native[name] = column.set_axis(native.index)
        else:
            native = (
                native.with_columns(column.alias(name)) if backend == "polars" else native.append_column(name, column)
            )
    return native


def columns(values: Sequence[object], name: str, known: Sequence[str] = ()) -> dict[str, list[Any]]:
    """A column for each key of these objects, or one called `name` if they are something else."""
    objects = [value if isinstance(value, dict) else {} if value is None else {name: value} for value in values]
    keys = dict.fromkeys([*known, *(key for value in objects for key in value)]) or {name: None}
    return {key: [value.get(key) for value in objects] for key in keys}


def _convert(frame: nw.DataFrame[Any], backend: Backend) -> nw.DataFrame[Any]:
    native = {"pandas": frame.to_pandas, "polars": frame.to_polars, "pyarrow": frame.to_arrow}[backend]()
    converted: nw.DataFrame[Any] = nw.from_native(native, eager_only=True)
    return converted


def _frame(backend: Backend, values: dict[str, list[Any]]) -> nw.DataFrame[Any]:
    library = importlib.import_module(backend)
    make = library.table if backend == "pyarrow" else library.DataFrame
    frame: nw.DataFrame[Any] = nw.from_native(make({name: _column(backend, cells) for name, cells in values.items()}))
    return frame


def _column(backend: Backend, values: list[Any]) -> Any:  # noqa: ANN401
    library = importlib.import_module(backend)
    kinds = {type(value) for value in values} - {type(None)}
    if kinds == {int, float}:
        values, kinds = [None if value is None else float(value) for value in values], {float}
    if backend == "pandas":
        # These types hold a missing value without turning whole numbers into floats.
        is_plain = len(kinds) == 1 and kinds <= {bool, int, float, str}
        is_plain = is_plain and not (kinds == {int} and any(abs(value) >= 2**63 for value in values if value))
        return library.Series(library.array(values)) if is_plain else library.Series(values, dtype=object)
    make = library.array if backend == "pyarrow" else library.Series
    if kinds in ({bool}, {float}, {str}):
        return make(values)
    # These libraries need one type for a column, and may round or drop what does not fit it.
    with contextlib.suppress(Exception):
        if backend == "pyarrow":
            column = library.array(values)
        else:
            column = library.from_dicts([{"": value} for value in values], infer_schema_length=None).to_series()
        if _bare(column.to_pylist() if backend == "pyarrow" else column.to_list()) == _bare(values):
            return column
    return make([v if v is None or isinstance(v, str) else json.dumps(v, default=str) for v in values])


def _bare(value: object) -> object:
    """Without the nulls that a struct has for the keys of other rows."""
    if isinstance(value, dict):
        return {key: _bare(member) for key, member in value.items() if member is not None}
    return [_bare(member) for member in value] if isinstance(value, list) else value
