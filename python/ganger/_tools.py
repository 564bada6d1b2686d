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
    names = [getattr(tool, "__name__", "") for tool in tools]
    if not all(name.isidentifier() for name in names) or len(set(names)) < len(names):
        raise Error("each tool needs a name of its own", "define it with `def`, and give it a docstring")
    functions = MCPServer[None]("python", log_level=None)
    for tool in tools:
        functions.add_tool(_on(loop, tool), structured_output=False)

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


def _on(loop: asyncio.AbstractEventLoop | None, tool: Tool) -> Tool:
    if loop is None or not inspect.iscoroutinefunction(tool):
        return tool

    @functools.wraps(tool)
    async def on_loop(**arguments: object) -> object:
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(tool(**arguments), loop))

    return on_loop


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
