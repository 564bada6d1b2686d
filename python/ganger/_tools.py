"""Serving the caller's functions over MCP, on a socket in a private folder."""

import asyncio
import contextlib
import functools
import inspect
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import anyio
import narwhals as nw
import pydantic
import pydantic_core
from mcp.server import Server
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.stdio import stdio_server

from mcp import types

from ._errors import Error

Tool = Callable[..., object]


@contextlib.contextmanager
def serving(tools: Sequence[Tool], path: Path, loop: asyncio.AbstractEventLoop | None) -> Iterator[None]:
    """Coroutines run on `loop`, if the caller has one that is free."""
    server = _server(tools, loop)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        threading.Thread(target=_serve, args=(server, listener), name="ganger tools", daemon=True).start()
        try:
            yield
        finally:
            # If the command never connected, this ends the wait for it.
            with socket.socket(socket.AF_UNIX) as last:
                last.connect(str(path))


def _server(tools: Sequence[Tool], loop: asyncio.AbstractEventLoop | None) -> Server[object]:
    if callable(tools):
        raise Error("`tools=` takes a list", "put the function in one")
    names = [getattr(tool, "__name__", "") for tool in tools]
    if not all(name.isidentifier() for name in names) or len(set(names)) < len(names):
        raise Error("each tool needs a name of its own", "define it with `def`, and give it a docstring")
    functions = MCPServer[None]("python", log_level=None)
    for name, tool in zip(names, tools, strict=True):
        try:
            functions.add_tool(_wrapped(tool, loop), structured_output=False)
        except pydantic.PydanticUserError as error:
            hint = "use types that JSON has, or Pydantic models, and let a closure hold the rest"
            raise Error(f"a model cannot give the arguments of the tool `{name}`", hint) from error

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=await functions.list_tools())

    async def call_tool(
        _: object, call: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        try:
            return await functions.call_tool(call.name, call.arguments or {})
        except ToolError as error:
            # The model can often mend its call, if it hears what was wrong.
            cause = error.__cause__ or error
            text = types.TextContent(type="text", text=f"{type(cause).__name__}: {cause}")
            return types.CallToolResult(content=[text], is_error=True)

    return Server("python", on_list_tools=list_tools, on_call_tool=call_tool)


def _wrapped(tool: Tool, loop: asyncio.AbstractEventLoop | None) -> Tool:
    @functools.wraps(tool)
    async def call(**arguments: object) -> object:
        try:
            if not inspect.iscoroutinefunction(tool):
                result = await anyio.to_thread.run_sync(functools.partial(tool, **arguments))
            elif loop is None:
                result = await tool(**arguments)
            else:
                result = await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(tool(**arguments), loop))
        except SystemExit as error:
            # It would end the server, and leave every task waiting until its time was up.
            raise RuntimeError(f"the tool exited with {error.code}") from error
        return _whole(result)

    return call


def _whole(result: object) -> object:
    """The SDK would run a list's members together, and give a frame as it prints, with rows left out."""
    if to_csv := getattr(result, "to_csv", None):
        # From pandas, this keeps the index, which may hold the labels.
        return to_csv()
    found = nw.from_native(result, allow_series=True, pass_through=True)
    if isinstance(found, nw.DataFrame):
        result = found.rows(named=True)
    elif isinstance(found, nw.Series):
        result = found.to_list()
    elif to_list := getattr(result, "tolist", None):
        result = to_list()
    return pydantic_core.to_json(result, fallback=str).decode() if isinstance(result, list | tuple) else result


def _serve(server: Server[object], listener: socket.socket) -> None:
    async def session(connection: socket.socket) -> None:
        with connection.makefile("r", encoding="utf-8") as calls, connection.makefile("w", encoding="utf-8") as replies:
            async with stdio_server(anyio.wrap_file(calls), anyio.wrap_file(replies)) as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())

    try:
        with listener.accept()[0] as connection:
            anyio.run(session, connection)
    except* OSError:
        # The command has ended, and wants no more replies.
        pass
