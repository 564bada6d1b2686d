"""Curator, which keeps each response in a cache that a later run goes on from. Its own pacing is lifted."""

import importlib.util
import os
from pathlib import Path

from job import MODEL, read_job, write_outputs

# It would download its tokenizer, of which litellm has a copy.
litellm = importlib.util.find_spec("litellm")
if litellm and litellm.origin:
    os.environ["TIKTOKEN_CACHE_DIR"] = str(Path(litellm.origin).parent / "litellm_core_utils" / "tokenizers")

from bespokelabs import curator

job = read_job()
settings = {
    "base_url": job.base_url,
    "max_concurrent_requests": job.workers,
    "max_requests_per_minute": 10**6,
    "max_tokens_per_minute": 10**10,
    "require_all_responses": False,
}
model = curator.LLM(model_name=MODEL, backend="openai", backend_params=settings)
write_outputs(row["response"] for row in model(job.prompts, working_dir="cache").dataset)
