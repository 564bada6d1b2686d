"""Holds requests and replies to the types of the providers' own SDKs.

Each line of stdin is an object with `api`, `model` (as PROVIDER:MODEL) and either a request's `body`, or a `reply` as
text with its `status` and `is_streamed`. Each line of stdout is the list of that line's faults.
"""

import json
import sys
from dataclasses import dataclass
from typing import Any, Literal, NotRequired, TypedDict

import anthropic.types as claude
import ollama._types as ollama
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming, MessageCreateParamsStreaming
from google.genai import types as google
from openai.types import ErrorObject, chat, responses
from openai.types.chat.chat_completion_chunk import ChoiceDeltaToolCall
from openai.types.chat.completion_create_params import CompletionCreateParams
from openai.types.responses.response_create_params import ResponseCreateParams
from strict import Checker, Field


class GeminiRequest(TypedDict):
    """The SDK has types only for the parts: https://ai.google.dev/api/generate-content#request-body."""

    contents: list[google.Content]
    systemInstruction: NotRequired[google.Content]
    tools: NotRequired[list[google.Tool]]
    toolConfig: NotRequired[google.ToolConfig]
    generationConfig: NotRequired[google.GenerationConfig]


class GeminiError(TypedDict):
    error: google.GoogleRpcStatus


class OpenAiError(TypedDict):
    error: ErrorObject


class OllamaError(TypedDict):
    error: str


@dataclass(frozen=True)
class Api:
    request: object
    reply: object
    event: object
    error: object


APIS = {
    "openai": Api(CompletionCreateParams, chat.ChatCompletion, chat.ChatCompletionChunk, OpenAiError),
    "openai-responses": Api(ResponseCreateParams, responses.Response, responses.ResponseStreamEvent, OpenAiError),
    "anthropic": Api(
        MessageCreateParamsNonStreaming | MessageCreateParamsStreaming,
        claude.Message,
        claude.RawMessageStreamEvent,
        claude.ErrorResponse,
    ),
    "gemini": Api(GeminiRequest, google.GenerateContentResponse, google.GenerateContentResponse, GeminiError),
    "ollama": Api(ollama.ChatRequest, ollama.ChatResponse, ollama.ChatResponse, OllamaError),
}


def additions(provider: str) -> dict[Any, dict[str, Field]]:
    """The fields that are real, though an SDK lacks them. Each needs a source."""
    # Models before Claude 4.7 take it, but the SDK has dropped it: https://platform.claude.com/docs/en/api/messages
    temperature = {"temperature": Field(float)}
    added: dict[Any, dict[str, Field]] = {
        MessageCreateParamsNonStreaming: temperature,
        MessageCreateParamsStreaming: temperature,
        # https://google.aip.dev/193
        google.GoogleRpcStatus: {"status": Field(str)},
        # The server's own types: https://github.com/ollama/ollama/blob/main/api/types.go
        ollama.ChatRequest: {
            "truncate": Field(bool),
            "shift": Field(bool),
            # The SDK also takes any mapping, which would let a misspelt option through.
            "options": Field(ollama.Options),
            "messages": Field(list[ollama.Message]),
        },
        # Keywords of JSON Schema in ganger's own tools. The server has no place for them, and passes over them.
        ollama.Tool.Function.Parameters.Property: {word: Field(object) for word in ("default", "format", "minimum")},
        # The SDK writes each of its images as a string of base64.
        ollama.Message: {"tool_call_id": Field(str), "images": Field(list[str])},
        # `type` is only in the examples: https://docs.ollama.com/capabilities/tool-calling
        ollama.Message.ToolCall: {"id": Field(str), "type": Field(Literal["function"])},
    }
    if provider == "openai":
        return added
    # https://ai.google.dev/gemini-api/docs/thought-signatures#openai
    signed = {"extra_content": Field(dict[str, object])}
    added |= {
        chat.ChatCompletionMessageFunctionToolCallParam: signed,
        chat.ChatCompletionMessageFunctionToolCall: signed,
        ChoiceDeltaToolCall: signed,
    }
    if provider == "openrouter":
        # https://openrouter.ai/docs/guides/best-practices/prompt-caching
        added[chat.ChatCompletionContentPartTextParam] = {"cache_control": Field(claude.CacheControlEphemeralParam)}
    return added


def events(api: str, stream: str) -> list[object]:
    lines = stream.splitlines()
    if api != "ollama":
        lines = [line.removeprefix("data: ") for line in lines if line.startswith("data: ") and line != "data: [DONE]"]
    return [json.loads(line) for line in lines]


def faults(line: dict[str, Any]) -> list[str]:
    api, checker = APIS[line["api"]], Checker(additions(line["model"].partition(":")[0]))
    if "body" in line:
        kind, values = api.request, [line["body"]]
    elif line["status"] != 200:
        kind, values = api.error, [json.loads(line["reply"])]
    elif line["is_streamed"]:
        kind, values = api.event, events(line["api"], line["reply"])
    else:
        kind, values = api.reply, [json.loads(line["reply"])]
    found = [f"{fault.path}: {fault.problem}" for value in values for fault in checker.faults(value, kind)]
    return found if values else ["the stream has no events"]


if __name__ == "__main__":
    for text in sys.stdin:
        print(json.dumps(faults(json.loads(text))))
