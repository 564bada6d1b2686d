"""Interrupts, cancellations and a kernel that dies."""

import asyncio
import signal
import subprocess
import sys
import time
from pathlib import Path

import ganger
import nbclient
import nbformat
import pytest
from jupyter_client.manager import start_new_kernel

TEXTS = [f"ticket {number}" for number in range(200)]
CELL = f"import ganger; ganger.map('{{{{text}}}}', {TEXTS}, workers=2)"


@pytest.fixture
def slow(model):
    model.answer = lambda _: time.sleep(0.1) or "Done."
    return model


def finish(model):
    stopped = ganger.open()
    assert stopped.status == "interrupted"
    model.answer = lambda _: "Done."
    assert ganger.map("{{text}}", TEXTS).id == stopped.id
    assert sorted(model.prompts()) == sorted(TEXTS)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_the_run_stops_with_its_caller_and_nothing_is_paid_twice(slow, how):
    with subprocess.Popen([sys.executable, "-c", CELL], stderr=subprocess.PIPE) as caller:
        slow.wait_until(lambda: len(slow.calls) > 4)
        [child] = [
            pid for path in Path(f"/proc/{caller.pid}/task").glob("*/children") for pid in path.read_text().split()
        ]
        caller.send_signal(how)
        assert (b"KeyboardInterrupt" in caller.stderr.read()) == (how == signal.SIGINT)
    slow.wait_until(lambda: not Path(f"/proc/{child}/cwd").exists())
    finish(slow)


def test_a_death_within_a_tool_is_not_answered_around(model):
    def answer(request):
        results = [message["content"] for message in request["messages"] if message["role"] == "tool"]
        return results[0] if results else ("python__stock", {})

    model.answer = answer
    cell = (
        "import ganger, os\ndef stock() -> str:\n 'Count.'\n os._exit(9)\nganger.map('{{text}}', ['a'], tools=[stock])"
    )
    assert subprocess.run([sys.executable, "-c", cell], check=False).returncode == 9
    model.wait_until(lambda: ganger.open().status != "running")
    assert (ganger.open().status, len(model.calls)) == ("interrupted", 1)


def test_a_cancelled_task_stops_its_run(slow):
    async def main():
        task = asyncio.create_task(ganger.amap("{{text}}", TEXTS, workers=2))
        await asyncio.to_thread(slow.wait_until, lambda: len(slow.calls) > 4)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    finish(slow)


@pytest.mark.parametrize("call", ["ganger.map", "await ganger.amap"])
def test_interrupting_a_kernel_stops_the_run(slow, call):
    kernel, client = start_new_kernel()
    try:
        client.execute(CELL.replace("ganger.map", call))
        slow.wait_until(lambda: len(slow.calls) > 4)
        kernel.interrupt_kernel()
        assert client.get_shell_msg(timeout=60)["content"]["status"] == "error"
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
    finish(slow)


def test_the_guides_notebook_runs(model, tmp_path):
    examples = Path(__file__).parents[2] / "examples"
    (tmp_path / "tickets.csv").write_bytes((examples / "tickets.csv").read_bytes())
    notebook = nbformat.read(examples / "tickets.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, timeout=120).execute()
    outputs = str([cell.get("outputs") for cell in notebook.cells])
    assert "succeeded: 6 of 7 rows" in outputs and "7/7" in outputs and "$0.0007" in outputs
    assert "Warning" not in outputs
