"""The package's functions. Each makes a command, and reads what that prints."""

import asyncio
import contextlib
import json
import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar, Unpack, overload

from . import _keywords
from ._command import Json, output_of
from ._errors import Error, IncompleteWarning
from ._inputs import Inputs
from ._launch import Launch, Schema, Tools
from ._options import DiffOptions, MapOptions, RunOptions, ScoreOptions
from ._run import Model, Run
from ._waiting import wait_async, wait_for

M = TypeVar("M", bound=Model)
READING = ("lines", "input_format", "delimiter", "encoding", "column_names", "skip_rows", "sheet", "query")
Paths = Sequence[str | os.PathLike[str]] | str | os.PathLike[str]


@overload
def map(
    prompt: str, inputs: object, *, schema: type[M], tools: Tools = (), **options: Unpack[MapOptions]
) -> Run[M]: ...


@overload
def map(
    prompt: str,
    inputs: object,
    *,
    schema: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    tools: Tools = (),
    **options: Unpack[MapOptions],
) -> Run[Any]: ...


def map(
    prompt: str, inputs: object, *, schema: Schema = None, tools: Tools = (), **options: Unpack[MapOptions]
) -> Run[Any]:
    """Puts the same question to every record, with `{{column}}` where a record's value goes.

    `inputs` is a frame or a column of pandas, Polars or Arrow; a list of dicts, or of strings, which are `{{text}}`;
    a path or a pattern; a list of `Path`s; or an earlier run. `schema` is a Pydantic model, or a JSON Schema or its
    file. `tools` are typed functions that workers may call.
    """
    return _checked(wait_for(_map(prompt, inputs, schema, tools, options).on(None)))


@overload
async def amap(
    prompt: str, inputs: object, *, schema: type[M], tools: Tools = (), **options: Unpack[MapOptions]
) -> Run[M]: ...


@overload
async def amap(
    prompt: str,
    inputs: object,
    *,
    schema: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    tools: Tools = (),
    **options: Unpack[MapOptions],
) -> Run[Any]: ...


async def amap(
    prompt: str, inputs: object, *, schema: Schema = None, tools: Tools = (), **options: Unpack[MapOptions]
) -> Run[Any]:
    """As `map`, without blocking. Cancelling it stops the run cleanly."""
    return _checked(await wait_async(_map(prompt, inputs, schema, tools, options).on(asyncio.get_running_loop())))


def run(request: str | None = None, *, paths: Paths = (), tools: Tools = (), **options: Unpack[RunOptions]) -> Run[Any]:
    """Splits a request among workers that may read `paths`, or does the tasks of the job file `file`."""
    return _checked(wait_for(_run(request, paths, tools, options).on(None)))


async def arun(
    request: str | None = None, *, paths: Paths = (), tools: Tools = (), **options: Unpack[RunOptions]
) -> Run[Any]:
    """As `run`, without blocking. Cancelling it stops the run cleanly."""
    return _checked(await wait_async(_run(request, paths, tools, options).on(asyncio.get_running_loop())))


@overload
def open(run: str = "last", *, schema: type[M]) -> Run[M]: ...


@overload
def open(run: str = "last", *, schema: Mapping[str, Any] | str | os.PathLike[str] | None = None) -> Run[Any]: ...


def open(run: str = "last", *, schema: Schema = None) -> Run[Any]:
    """A stored run as it stands, by its id or its name."""
    return _open(run, schema)


@overload
async def aopen(run: str = "last", *, schema: type[M]) -> Run[M]: ...


@overload
async def aopen(run: str = "last", *, schema: Mapping[str, Any] | str | os.PathLike[str] | None = None) -> Run[Any]: ...


async def aopen(run: str = "last", *, schema: Schema = None) -> Run[Any]:
    """As `open`, without blocking."""
    return await asyncio.to_thread(_open, run, schema)


def score(run: Run[Any] | str = "last", **options: Unpack[ScoreOptions]) -> Json:
    """How right a map is, as `ganger score --json` says."""
    return _report("score", _keywords.options(options, ScoreOptions.__optional_keys__), run)


async def ascore(run: Run[Any] | str = "last", **options: Unpack[ScoreOptions]) -> Json:
    """As `score`, without blocking."""
    return await asyncio.to_thread(score, run, **options)


def diff(a: Run[Any] | str, b: Run[Any] | str, **options: Unpack[DiffOptions]) -> Json:
    """What changed between two maps, as `ganger diff --json` says."""
    return _report("diff", _keywords.options(options, DiffOptions.__optional_keys__), a, b)


async def adiff(a: Run[Any] | str, b: Run[Any] | str, **options: Unpack[DiffOptions]) -> Json:
    """As `diff`, without blocking."""
    return await asyncio.to_thread(diff, a, b, **options)


def _map(prompt: str, given: object, schema: Schema, tools: Tools, options: MapOptions) -> Launch:
    if not isinstance(prompt, str):
        raise Error(f"the prompt is a {type(prompt).__name__}, not a string", "give the prompt, and then the inputs")
    inputs = Inputs(paths=[f"run:{_id(given)}"]) if isinstance(given, Run) else Inputs.of(given)
    # With `skip_rows`, for one, answers would be set beside the wrong rows.
    if not inputs.paths and (keyword := next((name for name in READING if options.get(name)), None)):
        raise Error(f"`{keyword}=` is for reading files", "drop it, and shape the frame or the list beforehand")
    return Launch("map", prompt, inputs, _keywords.options(options, MapOptions.__optional_keys__), schema, tools)


def _run(request: str | None, paths: Paths, tools: Tools, options: RunOptions) -> Launch:
    if (request is None) == (options.get("file") is None):
        raise Error("a run needs either a request or a job file", "give the request first, or `file=`")
    names = [os.fsdecode(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    words = _keywords.options(options, RunOptions.__optional_keys__)
    return Launch("run", request, Inputs(paths=names), words, None, tools)


def _open(name: str, schema: Schema) -> Run[Any]:
    summary = json.loads(output_of("status", "--json", "--", name))
    lines = _rows(summary).splitlines() if summary["command"] == "map" else []
    return Run(summary, [json.loads(line) for line in lines], schema if isinstance(schema, type) else None)


def _rows(summary: Json) -> bytes:
    if summary["result"] is None and summary["status"] in ("succeeded", "partial"):
        # This gives a map's groups if it has any, and fails if its one answer has failed.
        with contextlib.suppress(Error):
            return output_of("result", "--", summary["run"])
    return output_of("result", "--rows", "--", summary["run"])


def _report(verb: str, options: list[str], *runs: Run[Any] | str) -> Json:
    return dict(json.loads(output_of(verb, "--json", *options, "--", *(_id(run) for run in runs))))


def _id(run: Run[Any] | str) -> str:
    if isinstance(run, Run) and not run.id:
        raise Error("a dry run has no rows", "run it without `dry_run=` first")
    return run.id if isinstance(run, Run) else run


def _checked(run: Run[Any]) -> Run[Any]:
    if run.status not in ("succeeded", "estimated"):
        warnings.warn("\n".join(run._lines()), IncompleteWarning, stacklevel=3)
    return run
