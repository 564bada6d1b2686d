"""Requests, jobs, scores, tools and wrong usage."""

import asyncio
import os
import sys
from pathlib import Path

import ganger
import pandas as pd
import polars as pl
import pytest
from pydantic import RootModel

FIELDS = "team: billing|support, urgent: bool"


def test_a_request_and_a_job_file():
    assert ganger.run("Say something", single=True).result == "Some words."
    Path("job.toml").write_text("[vars]\nwho = ''\n[[task]]\nid = 'a'\ncommand = 'echo hello $GANGER_VAR_WHO'")
    assert "hello you" in str(ganger.run(file=Path("job.toml"), var={"who": "you"}).result)


def test_scores_and_differences(model):
    rows = [{"body": "invoice", "right": "billing"}, {"body": "crash", "right": "billing"}]
    first = ganger.map("{{body}}", rows, fields=FIELDS, gold={"team": "right"}, name="first")
    second = ganger.map("An invoice? {{body}}", rows, fields=FIELDS, gold=["team=right"])
    assert [ganger.score(run)["scores"][0]["correct"] for run in ("first", second)] == [1, 2]
    assert ganger.diff(first, second) == asyncio.run(ganger.adiff(first.id, second.id))
    assert ganger.diff(first, second)["changed"] == 1


def test_a_paused_run_says_so_and_the_same_call_pays_only_for_the_rest(model):
    texts = [f"ticket {number}" for number in range(10)]
    with pytest.warns(ganger.IncompleteWarning, match="paused"):
        run = ganger.map("{{text}}", texts, token_budget=500, max_tokens=10, workers=1)
    assert run.status == "paused" and "paused" in repr(run) and "paused" in run._repr_html_()
    assert len(run.outputs) == 10 and run.to_pandas()["ganger_status"].iloc[-1] == "pending"
    again = ganger.map("{{text}}", texts, token_budget="none", max_tokens=10)
    assert (again.id, sorted(model.prompts())) == (run.id, texts)


def test_a_dry_run_spends_nothing(model):
    run = ganger.map("{{text}}", ["a", "b"], dry_run=True)
    assert run.status == "estimated" and run.cost_usd > 0 and "2 calls" in repr(run) and not model.calls


def test_text_stays_text(model):
    model.answer = lambda _: "<script>\x1b[2J"
    run = ganger.map("{{text}}", ["<img>"], reduce="Sum up")
    assert "<script>" not in run._repr_html_() and "<img>" not in run._repr_html_() and "\x1b" not in repr(run)


def count_rows(frame: pd.DataFrame) -> int:
    return len(frame)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ganger.map("{{text}}", ["a"], budgte=1), "did you mean `budget`"),
        (lambda: ganger.map("{{text}}", ["a"], json=True), "no keyword"),
        (lambda: ganger.map("{{txt}}", ["a"]), "text"),
        (lambda: ganger.map("{{text}}", ["a"], group_by="text"), "`group_by=` needs `reduce=`"),
        (lambda: ganger.map("{{text}}", ["a"], limit=0), "`limit=`|--limit"),
        (lambda: ganger.map("{{text}}", []), "list is empty"),
        (lambda: ganger.map("{{text}}", pd.DataFrame({"text": []})), "frame is empty"),
        (lambda: ganger.map("{{text}}", pd.DataFrame({"text": ["a", "b"]}), skip_rows=1), "for reading files"),
        (lambda: ganger.map(["a"], "{{text}}"), "prompt is a list"),
        (lambda: ganger.map("{{text}}", ["a"], schema=list[int]), "Pydantic"),
        (lambda: ganger.map("{{text}}", ["a"], schema=RootModel[int](1)), "Pydantic"),
        (lambda: ganger.map("{{text}}", ["a"], tools=os.getcwd), "takes a list"),
        (lambda: ganger.map("{{text}}", ["a"], tools=[count_rows]), "`count_rows`"),
        (lambda: ganger.score(ganger.map("{{text}}", ["a"], dry_run=True)), "dry run"),
        (lambda: ganger.map("{{text}}", 5), "cannot map"),
        (lambda: ganger.map("{{text}}", ["a"], schema=int), "Pydantic"),
        (lambda: ganger.map("{{text}}", ["a"], tools=[lambda: 1]), "name of its own"),
        (lambda: ganger.map("{{text}}", ["a"], tools=[os.getcwd], batch_size=2), "could not call"),
        (lambda: ganger.run(), "request"),
        (lambda: ganger.open("nothing"), "nothing"),
    ],
)
def test_wrong_usage_raises_with_a_hint(model, call, words):
    with pytest.raises(ganger.Error, match=words) as raised:
        call()
    assert raised.value.hint and not model.calls


def use_stock(request):
    results = [message["content"] for message in request["messages"] if message["role"] == "tool"]
    return ("python__stock", {"item": ["nails", "bolts"][len(results)]}) if len(results) < 2 else " / ".join(results)


def test_a_function_runs_in_this_process_and_its_error_goes_to_the_model(model):
    def stock(item: str) -> int:
        """How many are left."""
        return {"bolts": os.getpid()}[item]

    model.answer = use_stock
    [output] = ganger.map("{{text}}", ["How many?"], tools=[stock]).outputs
    assert "KeyError: 'nails'" in output and output.endswith(str(os.getpid()))
    [offered] = [tool["function"] for tool in model.calls[0]["tools"] if tool["function"]["name"] == "python__stock"]
    assert (offered["description"], offered["parameters"]["required"]) == ("How many are left.", ["item"])


def test_it_works_inside_a_running_loop_where_a_coroutine_tool_runs_too(model):
    async def main():
        loop = asyncio.get_running_loop()

        async def stock(item: str) -> str:
            """How many are left."""
            return str(asyncio.get_running_loop() is loop)

        assert ganger.map("{{text}}", ["a"]).outputs == ["Some words."]
        model.answer = use_stock
        return await ganger.arun("Count them", single=True, tools=[stock])

    assert asyncio.run(main()).result == "True / True"


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (lambda: ["a\nb", "c"], '["a\\nb","c"]'),
        (list, "[]"),
        (lambda: pd.Series(range(100), index=[f"k{number}" for number in range(100)]), "k50,50"),
        (lambda: pl.DataFrame({"n": range(100)}), '{"n":50}'),
        (lambda: sys.exit(3), "exited with 3"),
    ],
)
def test_the_model_hears_all_that_came_of_a_tool(model, result, words):
    def stock(item: str) -> object:
        """How many are left."""
        return result()

    model.answer = use_stock
    assert words in ganger.map("{{text}}", ["How many?"], tools=[stock], task_timeout=20, retries=0).outputs[0]
