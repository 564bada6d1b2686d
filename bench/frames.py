"""Times a map of a pandas frame, through to the labelled frame, beside the command on the same rows in a file.

Usage: python bench/frames.py [ROWS]. The package and pandas must be installed.
"""

import asyncio
import json
import multiprocessing
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time

import ganger
import pandas as pd

PROMPT, FIELDS = "Classify this ticket: {{body}}", "team: billing|support"
CHOICE = {"message": {"role": "assistant", "content": '{"team": "billing"}'}, "finish_reason": "stop"}
BODY = json.dumps({"choices": [CHOICE], "usage": {"prompt_tokens": 30, "completion_tokens": 5}}).encode()
REPLY = b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%s" % (len(BODY), BODY)


def serve(listener: socket.socket) -> None:
    """A stand-in that answers at once, so that no wait for a model hides the package's own time."""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while head := await reader.readuntil(b"\r\n\r\n"):
                await reader.readexactly(int(head.lower().split(b"content-length: ")[1].split()[0]))
                writer.write(REPLY)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def main() -> None:
        await (await asyncio.start_server(answer, sock=listener)).serve_forever()

    asyncio.run(main())


def seconds(frame: pd.DataFrame, is_file: bool) -> float:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["HOME"] = folder
        frame.to_csv("rows.csv", index=False)
        started = time.perf_counter()
        if is_file:
            options = ["--fields", FIELDS, "-o", "out.csv", "--quiet"]
            subprocess.run([sys.executable, "-m", "ganger", "map", PROMPT, "rows.csv", *options], check=True)
        else:
            assert ganger.map(PROMPT, frame, fields=FIELDS, quiet=True).to_pandas()["team"].count() == len(frame)
        return time.perf_counter() - started


def main() -> None:
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    frame = pd.DataFrame({"id": range(rows), "body": [f"Invoice {n} was charged twice." for n in range(rows)]})
    listener = socket.create_server(("127.0.0.1", 0))
    multiprocessing.Process(target=serve, args=(listener,), daemon=True).start()
    os.environ.clear()
    os.environ.update(GANGER_MODEL="openai:stand-in", GANGER_BASE_URL=f"http://127.0.0.1:{listener.getsockname()[1]}")
    pairs = [(seconds(frame, True), seconds(frame, False)) for _ in range(3)]
    for file, in_frame in pairs:
        print(f"{rows:,} rows: {file:.1f} s from a file, {in_frame:.1f} s from a frame")
    print(f"median ratio: {statistics.median(in_frame / file for file, in_frame in pairs):.2f}")


if __name__ == "__main__":
    main()
