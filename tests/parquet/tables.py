"""Parquet files from pyarrow, pandas, polars and DuckDB, and what those make of ganger's exports.

`make FOLDER` writes the files and prints their names. `check FOLDER` expects NAME.out.jsonl and NAME.out.parquet for
each, in which every row has the answer ANSWER.
"""

import json
import os
import sys
import uuid
from datetime import date, datetime, time, timezone
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

ANSWER = {"stars": 4, "due": date(2024, 2, 29), "items": [{"name": "tea", "amount": 2.0}]}
ANSWER_TYPES = ["BIGINT", "DATE", 'STRUCT("name" VARCHAR, amount DOUBLE)[]']
MOMENT = datetime(2024, 2, 29, 13, 5, 0, 250000)
ID = uuid.UUID(int=2**127 + 5)
LONG = "-1234567890123456789012345678.0123456789"
NESTED = [{"n": 1, "tags": ["a", None]}, None, {"n": None, "tags": []}]

# The type of each column, its first value, and that value in a record. The second row is null.
COLUMNS = {
    "text": (pa.string(), "é 007", "é 007"),
    "truth": (pa.bool_(), True, True),
    "small": (pa.int8(), -128, -128),
    "unsigned": (pa.uint32(), 2**32 - 1, 2**32 - 1),
    "huge": (pa.uint64(), 2**64 - 1, 2**64 - 1),
    "single": (pa.float32(), 0.1, 0.1),
    "endless": (pa.float64(), float("-inf"), "-Infinity"),
    "price": (pa.decimal128(9, 2), Decimal("-0.50"), "-0.50"),
    "long": (pa.decimal128(38, 10), Decimal(LONG), LONG),
    "day": (pa.date32(), date(1969, 12, 31), "1969-12-31"),
    "clock": (pa.time64("us"), time(13, 5, 0, 1), "13:05:00.000001"),
    "local": (pa.timestamp("us"), MOMENT, "2024-02-29T13:05:00.250"),
    "nanos": (pa.timestamp("ns"), 1, "1970-01-01T00:00:00.000000001"),
    "utc": (pa.timestamp("us", "UTC"), MOMENT.replace(tzinfo=timezone.utc), "2024-02-29T13:05:00.250Z"),
    "bytes": (pa.binary(), b"\0\xff", "AP8="),
    "nested": (pa.list_(pa.struct([("n", pa.int32()), ("tags", pa.list_(pa.string()))])), NESTED, NESTED),
    "lookup": (pa.map_(pa.int32(), pa.date32()), [(1, date(2024, 1, 1)), (2, None)], {"1": "2024-01-01", "2": None}),
}
TABLE = pa.table({"id": [1, 2]} | {name: pa.array([value, None], kind) for name, (kind, value, _) in COLUMNS.items()})
RECORDS = [{"id": 1} | {name: column[2] for name, column in COLUMNS.items()}, {"id": 2} | dict.fromkeys(COLUMNS)]


def one_row(options=None, **columns):
    return lambda path: pq.write_table(pa.table({"id": [1]} | columns), path, **(options or {}))


def frame(index):
    return pd.DataFrame({"id": [1, 2], "score": [0.5, float("nan")], "team": pd.Categorical(["a", "a"])}, index)


def frame_records(name, index):
    return [{"id": 1, "score": 0.5, "team": "a", name: index[0]}, {"id": 2, "score": None, "team": "a", name: index[1]}]


def from_duckdb(select):
    return lambda path: duckdb.from_arrow(TABLE).query("source", select).write_parquet(path)


# Their exports have the same types and values in every reader.
SAME = {
    **{
        codec: (lambda path, codec=codec: pq.write_table(TABLE, path, compression=codec), RECORDS)
        for codec in ["none", "snappy", "gzip", "zstd", "lz4", "brotli"]
    },
    "pages": (lambda path: pq.write_table(TABLE, path, data_page_version="2.0", row_group_size=1), RECORDS),
    "duckdb": (from_duckdb("FROM source"), RECORDS),
    "polars": (lambda path: pl.from_arrow(TABLE).write_parquet(path), RECORDS),
    "pandas": (lambda path: TABLE.to_pandas(types_mapper=pd.ArrowDtype).to_parquet(path), RECORDS),
    "uuid": (from_duckdb(f"SELECT 1 AS id, '{ID}'::UUID AS key"), [{"id": 1, "key": str(ID)}]),
}
# Their exports have a nearby type.
NEAR = {
    "int96": (
        one_row({"use_deprecated_int96_timestamps": True}, at=[datetime(9999, 12, 31)]),
        [{"id": 1, "at": "9999-12-31T00:00:00"}],
    ),
    "zone": (
        one_row(at=pa.array([0], pa.timestamp("s", "Asia/Tokyo"))),
        [{"id": 1, "at": "1970-01-01T00:00:00Z"}],
    ),
    "half": (one_row(half=pa.array([1.5], pa.float32()).cast(pa.float16())), [{"id": 1, "half": 1.5}]),
    "odd": (
        from_duckdb("""SELECT 1 AS id, INTERVAL '1 month 1.5 seconds' AS span, '{"a": 1}'::JSON AS body"""),
        [{"id": 1, "span": "P1M0DT1.5S", "body": {"a": 1}}],
    ),
    "index": (lambda path: frame(["x", "y"]).to_parquet(path), frame_records("index", ["x", "y"])),
    "range": (lambda path: frame(pd.RangeIndex(5, 9, 2, name="n")).to_parquet(path), frame_records("n", [5, 7])),
}


def same(found, expected, what):
    assert found == expected, f"{what}:\n{found}\nis not\n{expected}"


def check(name, records):
    source, export = f"{name}.parquet", f"{name}.out.parquet"
    with open(f"{name}.out.jsonl", encoding="utf-8") as lines:
        same([json.loads(line)["input"] for line in lines], records, f"the records of {name}")

    answers = pq.read_table(export, columns=list(ANSWER))
    same(answers.to_pylist(), [ANSWER] * len(records), f"the answers of {name}")
    same([str(kind) for kind in duckdb.read_parquet(export).select(*ANSWER).types], ANSWER_TYPES, name)
    same([len(pd.read_parquet(export)), len(pl.read_parquet(export))], [len(records)] * 2, name)
    if name not in SAME:
        return

    columns = list(records[0])
    ours, theirs = (duckdb.read_parquet(path).select(*columns) for path in (export, source))
    same(ours.types, theirs.types, f"the types of {name} in DuckDB")
    same(ours.except_(theirs).count("*").fetchall(), [(0,)], f"the rows of {name} that differ in DuckDB")
    ours, theirs = (pq.read_table(path, columns=columns) for path in (export, source))
    assert ours.equals(theirs.cast(ours.schema)), f"{name} differs in pyarrow"
    if name == "snappy":
        pd.testing.assert_frame_equal(pd.read_parquet(export)[columns], pd.read_parquet(source))
        assert pl.read_parquet(export).select(columns).equals(pl.read_parquet(source)), "differs in polars"


command, folder = sys.argv[1:]
os.chdir(folder)
for name, (write, records) in (SAME | NEAR).items():
    if command == "make":
        write(f"{name}.parquet")
    else:
        check(name, records)
    print(name)
