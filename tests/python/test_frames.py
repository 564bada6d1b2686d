"""What goes in comes back, in its own order and types."""

import datetime
import decimal
import enum
from pathlib import Path
from typing import Literal

import ganger
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pydantic import BaseModel, field_validator

PROMPT = "Classify: {{body}}"


class Label(BaseModel):
    team: Literal["billing", "support"]
    urgent: bool


def tickets():
    return pd.DataFrame(
        {
            "body": ["An invoice!", None, "refuse", "Écran noir"],
            "id": [2**62 + 1, 2, 3, 4],
            "count": pd.array([1, None, 3, 4], dtype="Int8"),
            "kind": pd.Categorical(["a", "b", "a", None]),
            "at": pd.to_datetime(["2027-01-01", None, "2027-01-03", "2027-01-04"], utc=True),
            2024: [0.1 + 0.2, float("nan"), 1e300, -0.0],
            "team": [decimal.Decimal("1.10"), [1], {"a": 1}, b"x"],
        },
        index=pd.MultiIndex.from_tuples([("z", 1), ("z", 1), ("a", 0), ("m", 5)], names=["p", "q"]),
    )


def test_a_pandas_frame_keeps_its_index_and_dtypes_with_blank_and_failed_rows_in_place(model):
    model.answer = lambda request: None if "refuse" in str(request["messages"]) else model.label(request)
    frame = tickets()
    with pytest.warns(ganger.IncompleteWarning, match="partial: 2 of 4 rows"):
        run = ganger.map(PROMPT, frame, schema=Label)
    assert run.outputs == [Label(team="billing", urgent=True), None, None, Label(team="support", urgent=False)]
    assert [failure.task for failure in run.failures] == ["row-2"]
    result = run.to_pandas()
    pd.testing.assert_frame_equal(frame, tickets())
    pd.testing.assert_frame_equal(result.iloc[:, :7], frame)
    assert list(result.columns[7:]) == ["team_output", "urgent", "ganger_status", "ganger_error"]
    assert result["urgent"].tolist() == [True, pd.NA, pd.NA, False]
    assert result["ganger_status"].tolist() == ["succeeded", "skipped", "failed", "succeeded"]
    assert run.rows[0]["input"]["id"] == 2**62 + 1 and run.rows[0]["input"]["2024"] == 0.1 + 0.2
    assert [run.rows[1]["input"][name] for name in ("count", "at", "2024")] == [None] * 3


@pytest.mark.parametrize(
    "make", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table, lambda data: pa.table(data).to_pylist()]
)
def test_every_kind_of_input_gives_every_kind_of_frame(make):
    run = ganger.map(PROMPT, make({"body": ["invoice", "help!"], "n": [1, 2]}), schema=Label)
    wanted = {"body": ["invoice", "help!"], "n": [1, 2], "team": ["billing", "support"], "urgent": [False, True]}
    assert (
        run.to_pandas().to_dict("list")
        == run.to_polars().to_dict(as_series=False)
        == run.to_arrow().to_pydict()
        == wanted
    )
    assert run.status == "succeeded" and run.cost_usd == pytest.approx(0.00022)


def test_polars_and_arrow_keep_their_types():
    frame = pl.DataFrame({"body": ["a"], "day": [datetime.date(2027, 1, 1)], "n": pl.Series([1], dtype=pl.UInt8)})
    assert ganger.map(PROMPT, frame).to_polars().drop("output").equals(frame)
    assert ganger.map(PROMPT, frame.to_arrow()).to_arrow().drop(["output"]).schema == frame.to_arrow().schema


def test_strings_columns_paths_and_earlier_runs(model):
    assert ganger.map("@{{text}}", ["-a", "", None]).outputs == ["Some words.", None, None]
    assert model.prompts() == ["@-a"]
    assert ganger.map(PROMPT, pd.Series(["x"], index=[7], name="body")).to_pandas().index.tolist() == [7]
    Path("-t.csv").write_text("body\ninvoice\nother\n")
    first = ganger.map(PROMPT, [Path("-t.csv")], schema=Label)
    assert first.to_pandas()["team"].tolist() == ["billing", "support"]
    assert len(ganger.map("Answer {{body}}", first, where="team = 'billing'").outputs) == 1


def test_rows_that_are_picked_exploded_or_grouped_line_up(model):
    model.answer = lambda request: {"tags": ["x", "y"], "kind": "a"} if "response_format" in request else "All well."
    frame = pd.DataFrame({"body": ["a", "b", "c"], "n": [1, 2, 3]}, index=[30, 20, 10])
    fields = "tags: [str], kind: a|b"
    exploded = ganger.map(PROMPT, frame, fields=fields, where="n > 1", explode="tags", keep=["n"]).to_pandas()
    assert exploded.index.tolist() == [20, 20, 10, 10]
    assert exploded.to_dict("list") == {"n": [2, 2, 3, 3], "tags": ["x", "y", "x", "y"], "kind": ["a"] * 4}
    grouped = ganger.map(PROMPT, frame, fields=fields, group_by="kind", reduce="Sum up")
    assert grouped.to_pandas().to_dict("list") == {"kind": ["a"], "output": ["All well."]}
    assert ganger.open(grouped.id).outputs == ["All well."]
    reduced = ganger.map(PROMPT, frame, fields=fields, reduce="Sum up")
    assert (ganger.open().result, len(ganger.open().outputs)) == (reduced.result, 3)


def test_a_models_own_types_and_validators_count(model):
    class Size(enum.Enum):
        BIG = "big"

    class Part(BaseModel):
        size: Size

    class Order(BaseModel):
        due: datetime.date
        parts: list[Part]
        note: str | None = None

        @field_validator("due")
        @classmethod
        def is_recent(cls, due):
            assert due.year > 2000
            return due

    model.answer = lambda request: {
        "due": request["messages"][-1]["content"][:10],
        "parts": [{"size": "big"}],
        "note": None,
    }
    with pytest.warns(ganger.IncompleteWarning, match="row-1"):
        run = ganger.map("{{text}}", ["2027-02-03", "1999-01-01"], schema=Order)
    assert run.status == "partial" and run.outputs[0].parts == [Part(size=Size.BIG)] and run.outputs[1] is None
    assert run.to_polars()["due"].to_list() == [datetime.date(2027, 2, 3), None]
