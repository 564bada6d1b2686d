"""What goes in comes back, in its own order and types."""

import dataclasses
import datetime
import decimal
import enum
from pathlib import Path
from typing import Literal

import ganger
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pydantic import BaseModel, Field, field_validator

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
    assert "goes on" not in repr(run)


def test_the_frame_agrees_with_the_instances(model):
    class Order(BaseModel):
        due: datetime.date = Field(alias="Due On")
        count: int = 5
        code: str

        @field_validator("code")
        @classmethod
        def in_capitals(cls, code):
            return code.upper()

    model.answer = lambda _: {"Due On": "2027-02-03", "code": "x"}
    wanted = {"text": "a", "due": datetime.date(2027, 2, 3), "count": 5, "code": "X"}
    assert ganger.map("{{text}}", ["a"], schema=Order).to_pandas().to_dict("records") == [wanted]
    model.answer = lambda _: None
    with pytest.warns(ganger.IncompleteWarning):
        assert list(ganger.map("{{text}}", ["b"], schema=Order).to_pandas())[:4] == list(wanted)


@pytest.mark.parametrize(
    ("values", "wanted"),
    [
        ([[1], [1.5]], [[1], [1.5]]),
        ([{"a": 1}, {"b": 2}], [{"a": 1, "b": None}, {"a": None, "b": 2}]),
        ([[1, "a"], None], ['[1, "a"]', None]),
        ([{"a": 1}, "b"], ['{"a": 1}', "b"]),
    ],
)
def test_no_value_is_bent_to_fit_a_column(model, values, wanted):
    model.answer = lambda request: {"v": values[int(request["messages"][-1]["content"][0])]}
    run = ganger.map("{{text}}", ["0", "1"], schema={"type": "object"})
    assert run.to_polars()["v"].to_list() == run.to_arrow()["v"].to_pylist() == wanted


def test_a_column_with_no_name_is_kept_and_later_edits_are_not():
    frame = pd.DataFrame({"body": ["a"], "": [1]})
    run = ganger.map(PROMPT, frame)
    frame.loc[0, "body"] = "b"
    assert run.to_polars().rows() == [("a", 1, "Some words.")]


def test_arrows_other_shapes(model):
    assert ganger.map("{{text}}", pa.array(["a", None])).outputs == ["Some words.", None]
    table = pa.table({"body": ["a"], "n": pa.array([1], pa.int8())})
    for given in (table.to_batches()[0], table.to_reader()):
        assert ganger.map(PROMPT, given).to_arrow().drop(["output"]) == table


def test_objects_and_values_that_json_lacks(model):
    @dataclasses.dataclass
    class Ticket:
        team: object

    moment = "2027-01-01T00:00:00.000000000"
    given = [Label(team="billing", urgent=True), Ticket(set("dcbae")), {"team": np.datetime64(moment)}]
    run = ganger.map("{{team}}", given, dedupe=np.True_)
    assert [row["input"]["team"] for row in run.rows] == ["billing", list("abcde"), moment]


def test_groups_that_lack_records_say_so_and_open_as_they_were(model):
    model.answer = lambda request: None if request["messages"][-1]["content"] == "refuse" else "Fine."
    rows = [{"body": "a", "kind": "x"}, {"body": "refuse", "kind": "x"}]
    with pytest.warns(ganger.IncompleteWarning, match="groups"):
        run = ganger.map("{{body}}", rows, group_by="kind", reduce="Sum up")
    [coverage] = run.to_pandas()["ganger_coverage"]
    assert (coverage["covered"], coverage["inputs"]) == (1, 2)
    assert ganger.open(run.id).rows == run.rows
    model.answer = lambda _: None
    with pytest.warns(ganger.IncompleteWarning, match="reduce"):
        run = ganger.map("{{body}}", rows[:1], reduce="Sum them all up")
    assert ganger.open(run.id).outputs == ["Fine."]


def test_a_huge_number_keeps_its_digits(model):
    model.answer = lambda _: {"n": 2**63 + 5}
    run = ganger.map("{{text}}", ["a"], schema={"type": "object"})
    assert run.to_pandas()["n"].tolist() == [2**63 + 5] and run.to_pandas()["n"].dtype == object
    assert int(run.to_arrow()["n"][0].as_py()) == int(run.to_polars()["n"][0]) == 2**63 + 5
