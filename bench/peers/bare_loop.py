"""asyncio, aiohttp and a semaphore: no retries, no record, and nothing survives a crash."""

import asyncio
import os

import aiohttp
from job import MODEL, Job, fan_out, read_job


async def main(job: Job) -> None:
    headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    pool = aiohttp.TCPConnector(limit=job.workers)
    async with aiohttp.ClientSession(connector=pool, headers=headers, raise_for_status=True) as session:

        async def ask(prompt: str) -> str:
            body = {"model": MODEL, "messages": [{"role": "user", "content": prompt}]}
            async with session.post(f"{job.base_url}/chat/completions", json=body) as reply:
                return str((await reply.json())["choices"][0]["message"]["content"])

        await fan_out(job, ask)


asyncio.run(main(read_job()))
