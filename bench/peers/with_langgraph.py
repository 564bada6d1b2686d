"""LangGraph: a `Send` for each row, with the SQLite checkpointer in its default mode.

The limit is a semaphore in the node. With `max_concurrency`, checkpoints wait behind every task that has not
begun, and a crash would lose them.
"""

import asyncio
import operator
from typing import Annotated, TypedDict

from job import MODEL, limited, read_job, write_outputs
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send

job = read_job()
model = ChatOpenAI(model=MODEL, base_url=job.base_url)


class State(TypedDict):
    prompts: list[str]
    outputs: Annotated[list[str | None], operator.add]


async def ask(prompt: str) -> str:
    return str((await model.ainvoke(prompt)).content)


attempt = limited(job, ask)


async def work(prompt: str) -> dict[str, list[str | None]]:
    return {"outputs": [await attempt(prompt)]}


async def scatter(state: State) -> list[Send]:
    return [Send("work", prompt) for prompt in state["prompts"]]


async def main() -> None:
    graph = StateGraph(State).add_node("work", work)
    graph.add_conditional_edges(START, scatter, ["work"]).add_edge("work", END)
    async with AsyncSqliteSaver.from_conn_string("checkpoints.db") as saver:
        config = {"configurable": {"thread_id": "job"}}
        state = await graph.compile(checkpointer=saver).ainvoke({"prompts": job.prompts}, config)
    write_outputs(state["outputs"])


asyncio.run(main())
