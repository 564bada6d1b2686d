"""The OpenAI Agents SDK: one run for each row. It keeps no record."""

import asyncio

from agents import Agent, OpenAIChatCompletionsModel, Runner, set_tracing_disabled
from job import MODEL, fan_out, read_job
from openai import AsyncOpenAI

job = read_job()
# Its traces would go to OpenAI.
set_tracing_disabled(True)
agent = Agent(name="worker", model=OpenAIChatCompletionsModel(MODEL, AsyncOpenAI(base_url=job.base_url)))


async def ask(prompt: str) -> str:
    return str((await Runner.run(agent, prompt)).final_output)


asyncio.run(fan_out(job, ask))
