"""Each test gets a store, a working folder and a stand-in model on loopback, and no other setting."""

import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


def label(request):
    text = json.dumps(request["messages"])
    if "response_format" not in request:
        return "Some words."
    return {"team": "billing" if "invoice" in text.lower() else "support", "urgent": "!" in text}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.calls.append(request)
        answer, status = self.server.answer(request), 200
        if isinstance(answer, tuple):
            function = {"name": answer[0], "arguments": json.dumps(answer[1])}
            message = {"tool_calls": [{"id": f"c{len(self.server.calls)}", "type": "function", "function": function}]}
        else:
            message = {"content": answer if isinstance(answer, str) else json.dumps(answer)}
        choice = {"message": {"role": "assistant", **message}, "finish_reason": "stop"}
        reply = {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}
        if answer is None:
            status, reply = 400, {"error": {"message": "content policy: no"}}
        body = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class StandIn(ThreadingHTTPServer):
    """`answer` returns text, JSON, a tool's name with its arguments, or None for a refusal."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.calls = []
        self.answer = self.label = label

    def prompts(self):
        return [call["messages"][-1]["content"] for call in self.calls]

    @staticmethod
    def wait_until(has_happened):
        deadline = time.monotonic() + 60
        while not has_happened():
            assert time.monotonic() < deadline
            time.sleep(0.01)


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    with StandIn() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for name in set(os.environ) - {"GANGER_BIN", "PATH", "PYTHONPATH", "PYTEST_CURRENT_TEST"}:
            monkeypatch.delenv(name)
        (tmp_path / "home").mkdir()
        monkeypatch.setenv("HOME", str(tmp_path / "home"))
        monkeypatch.setenv("GANGER_MODEL", "openai:stand-in")
        monkeypatch.setenv("GANGER_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("GANGER_PRICE", "1,1")
        monkeypatch.chdir(tmp_path)
        yield server
        server.shutdown()
