"""What every peer's script shares: its arguments, its input and its output."""

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

MODEL = "gpt-4o-mini"


@dataclass(frozen=True)
class Job:
    prompts: list[str]
    base_url: str
    workers: int


def read_job() -> Job:
    """From `SCRIPT ROWS.jsonl BASE_URL WORKERS`."""
    rows, base_url, workers = sys.argv[1:]
    lines = Path(rows).read_text().splitlines()
    return Job([f"Summarize: {json.loads(line)['text']}" for line in lines], base_url, int(workers))


def write_outputs(outputs: Iterable[str | None]) -> None:
    with Path("out.jsonl").open("w") as file:
        file.writelines(json.dumps({"output": output}) + "\n" for output in outputs)


def limited(job: Job, ask: Callable[[str], Awaitable[str]]) -> Callable[[str], Awaitable[str | None]]:
    """`ask`, with the job's limit on calls at once. A row that fails does not stop the others."""
    places = asyncio.Semaphore(job.workers)

    async def attempt(prompt: str) -> str | None:
        async with places:
            try:
                return await ask(prompt)
            except Exception as error:  # noqa: BLE001
                print(repr(error), file=sys.stderr)
                return None

    return attempt


async def fan_out(job: Job, ask: Callable[[str], Awaitable[str]]) -> None:
    write_outputs(await asyncio.gather(*map(limited(job, ask), job.prompts)))
