"""A run that has stopped, and all that it produced."""

import datetime
import decimal
import html
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Protocol, Self, TypeVar, cast

import narwhals as nw

from ._command import Json, output_of
from ._errors import Error
from ._frames import Backend, columns, to_frame
from ._keywords import respell
from ._text import cost, inert

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

ROWS_SHOWN = 5
CELL_LENGTH = 120

T = TypeVar("T")


class Model(Protocol):
    """What ganger uses of a Pydantic model."""

    @classmethod
    def model_json_schema(cls, by_alias: bool = ...) -> Json: ...

    @classmethod
    def model_validate_json(cls, json_data: str) -> Self: ...


@dataclass(frozen=True)
class Failure:
    task: str
    error: str


class Run(Generic[T]):
    """Look at `status` before you rely on it."""

    def __init__(
        self, summary: Json, rows: list[Json], model: type[Model] | None = None, frame: nw.DataFrame[Any] | None = None
    ) -> None:
        self.summary = summary
        """All that `ganger status --json` prints, or a dry run's estimate."""
        self.rows = rows
        """A map's rows, each with `index`, `input`, `status`, `output` and `error`."""
        self.failures = [Failure(**failure) for failure in summary.get("failures", [])]
        """The first 1,000 tasks that failed, and each output that the schema's own validators refused."""
        are_groups = any("coverage" in row for row in rows)
        self._unit = "groups" if are_groups else "rows"
        self._model, self._frame = (None, None) if are_groups else (model, frame)
        self.outputs: list[T | None] = [self._output(row) for row in rows]
        """One for each row, or None if it has not succeeded."""

    def _output(self, row: Json) -> Any:  # noqa: ANN401
        if row["status"] != "succeeded":
            return None
        try:
            return self._model.model_validate_json(json.dumps(row["output"])) if self._model else row["output"]
        except ValueError as error:
            row.update(status="failed", error=str(error))
            self.failures.append(Failure(f"row-{row['index']}", str(error)))
            return None

    @property
    def id(self) -> str:
        """What `ganger.open` and the command take. A dry run has none."""
        return str(self.summary.get("run", ""))

    @property
    def status(self) -> str:
        """`succeeded`, `partial`, `failed`, `paused`, `cancelled`, `interrupted`, `running` or `estimated`."""
        status = str(self.summary.get("status", "estimated"))
        return "partial" if status == "succeeded" and self.failures else status

    @property
    def result(self) -> Any:  # noqa: ANN401
        """The answer of a request, a job or a map's `reduce`."""
        return self.summary.get("result")

    @property
    def cost_usd(self) -> float | None:
        """None if any part is unknown. For a dry run, the likely cost."""
        return cast("float | None", (self.summary.get("usage") or self.summary["estimate"])["cost_usd"])

    @property
    def questions(self) -> list[Json]:
        """Those that it has paused for, each with its `id`, `text` and `suggested_answer`."""
        return list(self.summary.get("questions", []))

    def answer(self, question: str, text: str) -> None:
        """Answers a question by its id. The same call then continues the run."""
        output_of("answer", "--", self.id, question, text)

    def to_pandas(self) -> "pandas.DataFrame":
        """The input's index and columns, then the fields. `ganger_status` is added unless every row succeeded."""
        return cast("pandas.DataFrame", self._to("pandas"))

    def to_polars(self) -> "polars.DataFrame":
        """As `to_pandas`."""
        return cast("polars.DataFrame", self._to("polars"))

    def to_arrow(self) -> "pyarrow.Table":
        """As `to_pandas`."""
        return cast("pyarrow.Table", self._to("pyarrow"))

    def _to(self, backend: Backend) -> object:
        if self.summary.get("command") != "map":
            raise Error("only a map that has been run has rows", "read `result`, or `summary`")
        cells = [_cells(output) for output in self.outputs]
        known = []
        if self._model and all(output is None for output in self.outputs):
            known = self._model.model_json_schema(by_alias=False).get("properties", [])
        return to_frame(backend, self.rows, columns(cells, "output", list(known)), self._frame)

    def _lines(self) -> list[str]:
        """How it stands, and then whatever keeps it from being complete."""
        if self.status == "estimated":
            likely = cost({"cost_usd": self.cost_usd, "known_cost_usd": None})
            return [f"dry run: {self.summary['estimate']['calls']:,} calls, {likely}"]
        counts, unit = (self.summary["tasks"], "tasks")
        done, total = counts["succeeded"], counts["total"]
        if self.rows:
            done, total, unit = sum(row["status"] == "succeeded" for row in self.rows), len(self.rows), self._unit
        skipped = sum(row["status"] == "skipped" for row in self.rows)
        unit += f" done, {skipped:,} blank" if skipped else " done"
        lines = [f"run {self.id} {self.status}: {done:,} of {total:,} {unit}, {cost(self.summary['usage'])}"]
        if self.summary["paused"]:
            lines.append(respell(self.summary["paused"]["message"]))
        lines += [f"{question['id']}: {question['text']}" for question in self.questions]
        lines += [f"{failure.task}: {_clip(failure.error)}" for failure in self.failures[:ROWS_SHOWN]]
        # ganger would give an output that a validator has refused again, so that run cannot go on.
        if self.summary["status"] not in ("succeeded", "running", "cancelled"):
            lines.append("Finished work is kept, and the same call goes on from there.")
        return lines

    def __repr__(self) -> str:
        return inert("\n".join([*self._lines(), *([_plain(self.result)] if self.result is not None else [])]))

    def _repr_html_(self) -> str:
        heading, *remarks = (html.escape(line) for line in self._lines())
        colour = "inherit" if self.status in ("succeeded", "estimated") else "#d9480f"
        parts = [f'<p style="color: {colour}"><b>{heading}</b>{"".join(f"<br>{line}" for line in remarks)}</p>']
        if self.result is not None:
            parts.append(f'<pre style="white-space: pre-wrap">{html.escape(_plain(self.result))}</pre>')
        if shown := self.rows[:ROWS_SHOWN]:
            table = [
                *columns([row["input"] for row in shown], "value").items(),
                *columns([row["output"] for row in shown], "output").items(),
                ("status", [row["status"] for row in shown]),
            ]
            lines = [_table_row("th", [name for name, _ in table])]
            lines += [_table_row("td", cells) for cells in zip(*(cells for _, cells in table), strict=True)]
            parts.append(f"<table>{''.join(lines)}</table>")
        if len(self.rows) > ROWS_SHOWN:
            parts.append(f"<p>and {len(self.rows) - ROWS_SHOWN:,} more rows</p>")
        # A notebook would set what stands between two dollar signs as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _cells(output: object) -> object:
    """An instance as JSON, but with its dates and decimals as they are."""
    dump = getattr(output, "model_dump", None)
    plain = dump(mode="json", by_alias=False) if dump else output
    if not dump or not isinstance(plain, dict):
        return plain
    typed = {name: getattr(output, name, None) for name in plain}
    kinds = datetime.date | datetime.time | decimal.Decimal
    return plain | {name: value for name, value in typed.items() if isinstance(value, kinds)}


def _plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _clip(text: str) -> str:
    return text if len(text) <= CELL_LENGTH else text[:CELL_LENGTH] + "\N{HORIZONTAL ELLIPSIS}"


def _table_row(tag: str, cells: Sequence[object]) -> str:
    texts = ("" if cell is None else html.escape(_clip(_plain(cell))) for cell in cells)
    return "<tr>" + "".join(f"<{tag}>{text}</{tag}>" for text in texts) + "</tr>"
