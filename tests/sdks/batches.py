"""Takes batches through their whole life with the providers' own clients, at the address that is given."""

import json
import sys

import anthropic
import openai

IDS = ["a", "b", "c"]
PROMPTS = ["fine", "fine", "fail"]


def with_openai(url: str) -> dict[str, object]:
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="dummy", _strict_response_validation=True)
    lines = [
        {"custom_id": name, "method": "POST", "url": "/v1/responses", "body": {"model": "m", "input": prompt}}
        for name, prompt in zip(IDS, PROMPTS, strict=True)
    ]
    file = client.files.create(file=("in.jsonl", "\n".join(map(json.dumps, lines)).encode()), purpose="batch")
    made = [
        client.batches.create(
            input_file_id=file.id, endpoint="/v1/responses", completion_window="24h", metadata={"k": "v"}
        )
        for _ in range(3)
    ]
    batch = client.batches.retrieve(made[0].id)
    texts = [client.files.content(name).text for name in (batch.output_file_id, batch.error_file_id) if name]
    results = [json.loads(line) for text in texts for line in text.splitlines()]
    return {
        "status": client.batches.cancel(batch.id).status,
        "results": {line["custom_id"]: line["response"]["status_code"] for line in results},
        "listed": [listed.metadata for listed in client.batches.list()],
        "is_listed": file.id in [listed.id for listed in client.files.list(purpose="batch").data],
        "is_deleted": client.files.delete(file.id).deleted,
    }


def with_anthropic(url: str) -> dict[str, object]:
    batches = anthropic.Anthropic(base_url=url, api_key="dummy", _strict_response_validation=True).messages.batches
    made = [
        batches.create(
            requests=[
                {
                    "custom_id": name,
                    "params": {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": prompt}]},
                }
                for name, prompt in zip(IDS, PROMPTS, strict=True)
            ]
        )
        for _ in range(3)
    ]
    return {
        "results": {line.custom_id: line.result.type for line in batches.results(made[0].id)},
        "status": batches.cancel(made[0].id).processing_status,
        "listed": len(list(batches.list())),
    }


print(json.dumps([with_openai(sys.argv[1]), with_anthropic(sys.argv[1])]))
