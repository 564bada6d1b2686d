"""Waiting for work on another thread, so that an interrupt can never land in the middle of an event."""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

from ._command import Command

T = TypeVar("T")
WAKE_SECONDS = 0.1


def _start(work: Callable[[Command], T], command: Command) -> Future[T]:
    executor = ThreadPoolExecutor(1, "ganger")
    # A notebook finds the cell that output belongs to through the context.
    future = executor.submit(contextvars.copy_context().run, work, command)
    executor.shutdown(wait=False)
    return future


def wait_for(work: Callable[[Command], T]) -> T:
    """An interrupt is raised once the command has stopped."""
    command = Command()
    future = _start(work, command)
    interrupt: BaseException | None = None
    while not future.done():
        try:
            if interrupt:
                command.stop()
            wait([future])
        except BaseException as error:  # noqa: BLE001
            interrupt = error
    if interrupt:
        raise interrupt
    return future.result()


async def wait_async(work: Callable[[Command], T]) -> T:
    """A cancellation is raised once the command has stopped."""
    command = Command()
    future = asyncio.wrap_future(_start(work, command))
    cancellation: asyncio.CancelledError | None = None
    while not future.done():
        try:
            # Jupyter's interrupt does not wake a sleeping loop, so it would be heard only when the run had ended.
            await asyncio.wait([future], timeout=WAKE_SECONDS)
        except asyncio.CancelledError as error:
            cancellation = error
            command.stop()
    if cancellation:
        raise cancellation from future.exception()
    return future.result()
