"""One call that starts work: its files, its tools, its command and its rows."""

import asyncio
import contextlib
import json
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._command import Command, Json
from ._errors import Error
from ._inputs import Inputs
from ._progress import Progress
from ._run import Model, Run

Schema = type[Model] | Mapping[str, Any] | str | os.PathLike[str] | None
Tools = Sequence[Callable[..., object]]
Loop = asyncio.AbstractEventLoop | None


@dataclass
class Launch:
    verb: str
    prompt: str | None
    inputs: Inputs
    options: list[str]
    schema: Schema
    tools: Tools

    def on(self, loop: Loop) -> Callable[[Command], Run[Any]]:
        return lambda command: self._see_through(command, loop)

    def _see_through(self, command: Command, loop: Loop) -> Run[Any]:
        model = self.schema if isinstance(self.schema, type) else None
        if model and any(option.startswith("--explode=") for option in self.options):
            raise Error(
                "an exploded row is no instance of the schema", "use `fields=`, or explode the frame afterwards"
            )
        rows: list[Json] = []
        with contextlib.ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ganger-")))
            stdin = stack.enter_context(tempfile.TemporaryFile())
            progress = stack.enter_context(contextlib.closing(Progress("--quiet" in self.options)))
            options, paths = [*self.options, *self._schema_option(folder)], self.inputs.paths
            if self.tools:
                stack.enter_context(self._serving(folder / "tools", loop))
                options.append(f"--tool-socket={folder / 'tools'}")
            if self.verb == "map" and not paths:
                self.inputs.write(stdin)
                stdin.seek(0)
                options, paths = [*options, "--input-format=jsonl"], ["-"]
            if self.prompt is not None:
                # In a file, it may be of any length, and start with any character.
                (folder / "prompt").write_text(self.prompt, encoding="utf-8")
                paths = [f"@{folder / 'prompt'}", *paths]

            def observe(event: Json) -> None:
                if event["type"] == "row":
                    rows.append({key: value for key, value in event.items() if key != "type"})
                else:
                    progress.show(event)

            summary = command.follow(self.verb, [*options, "--", *paths], stdin, observe)
        return Run(summary, rows, model, self.inputs.frame)

    def _schema_option(self, folder: Path) -> list[str]:
        if self.schema is None:
            return []
        if isinstance(self.schema, str | os.PathLike):
            return [f"--schema={os.fsdecode(self.schema)}"]
        is_model = isinstance(self.schema, type) and hasattr(self.schema, "model_json_schema")
        if not is_model and not isinstance(self.schema, Mapping):
            hint = "give a class derived from `pydantic.BaseModel`, or from `RootModel` for a list"
            raise Error(f"the schema {self.schema!r} is no Pydantic model", hint)
        schema = self.schema.model_json_schema() if isinstance(self.schema, type) else dict(self.schema)
        (folder / "schema.json").write_text(json.dumps(schema))
        return [f"--schema={folder / 'schema.json'}"]

    def _serving(self, socket: Path, loop: Loop) -> contextlib.AbstractContextManager[None]:
        try:
            from ._tools import serving
        except ImportError as error:
            raise Error("tools need the MCP SDK", "install ganger with its extra `tools`, or `mcp>=2`") from error
        return serving(self.tools, socket, loop)
