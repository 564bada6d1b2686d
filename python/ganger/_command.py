"""Running the command, reading its events, and stopping it."""

import functools
import importlib.metadata
import json
import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Sequence
from typing import IO, Any

from ._errors import Error
from ._keywords import respell

Json = dict[str, Any]


def binary() -> str:
    return os.environ.get("GANGER_BIN") or _installed_binary()


@functools.cache
def _installed_binary() -> str:
    for distribution in importlib.metadata.distributions(name="ganger"):
        for file in distribution.files or []:
            if file.name == "ganger" and os.path.isfile(path := os.path.normpath(file.locate())):
                return path
    raise Error("the ganger command was not installed with this package", "install it again, or set GANGER_BIN")


def output_of(*words: str) -> bytes:
    """What a command that starts no work prints."""
    finished = subprocess.run([binary(), *words], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if finished.returncode != 0:
        raise _error(finished.stderr, finished.returncode)
    return finished.stdout


def _error(stderr: bytes, exit_code: int) -> Error:
    text = stderr.decode(errors="replace").strip().rpartition("error: ")[2] or f"ganger ended with {exit_code}"
    message, _, hint = respell(text.partition("\n\nUsage:")[0]).partition("\nhint: ")
    return Error(message, hint or None, exit_code)


class Command:
    """A command that starts work. One thread may stop it while another follows it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._is_stopped = False

    def stop(self) -> None:
        """The first time, calls in flight may finish. The second time, they do not."""
        with self._lock:
            self._is_stopped = True
            if self._process:
                self._process.send_signal(signal.SIGTERM)

    def follow(self, verb: str, words: Sequence[str], stdin: IO[bytes], observe: Callable[[Json], None]) -> Json:
        """Returns the run's summary."""
        command = [binary(), verb, "--events", f"--parent-pid={os.getpid()}", *words]
        last: Json = {}
        with tempfile.TemporaryFile() as stderr:
            with self._lock:
                if self._is_stopped:
                    raise Error("it was stopped before it began", exit_code=130)
                # In a session of its own, it gets an interrupt from us alone, and so only once.
                process = self._process = subprocess.Popen(
                    command, stdin=stdin, stdout=subprocess.PIPE, stderr=stderr, start_new_session=True
                )
            with process:
                try:
                    for line in process.stdout or []:
                        # Only a process that was killed leaves half a line.
                        if line.endswith(b"\n"):
                            observe(last := json.loads(line))
                except BaseException:
                    self.stop()
                    raise
            if last.get("type") == "ended":
                return dict(last["summary"])
            if last.get("type") == "error":
                raise Error(respell(last["message"]), last["hint"] and respell(last["hint"]), last["exit_code"])
            stderr.seek(0)
            raise _error(stderr.read(), process.returncode)
