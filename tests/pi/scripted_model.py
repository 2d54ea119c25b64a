"""A stand-in for the model behind real Pi: an OpenAI-style server on loopback that answers from a function."""

import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def say(text):
    return {"content": text}


def call(name, **arguments):
    return {"tool": name, "arguments": arguments}


def fail(status=500):
    return {"status": status}


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


class ScriptedModel:
    """`respond(request)` gives a `say`, a `call` or a `fail`. By default it plays `steps`, then says "done".

    A step may itself be such a function. `requests` holds every request body.
    """

    def __init__(self, steps=()):
        self.steps = list(steps)
        self.requests = []
        self.respond = self._next_step
        self._call_ids = itertools.count()
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                model.requests.append(request)
                model._send(self, model.respond(request))

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    def pi_environment(self, home, **settings):
        """Sets up an offline Pi under `home`, with the models mock/thinker and mock/plain. Gives its variables."""
        agent = home / "agent"
        agent.mkdir(parents=True, exist_ok=True)
        cost = {"input": 1, "output": 2, "cacheRead": 0, "cacheWrite": 0}
        provider = {
            "baseUrl": f"http://127.0.0.1:{self._server.server_port}/v1",
            "api": "openai-completions",
            "apiKey": "scripted",
            "models": [
                {"id": "thinker", "reasoning": True, "input": ["text", "image"], "cost": cost},
                {"id": "plain", "cost": cost},
            ],
        }
        (agent / "models.json").write_text(json.dumps({"providers": {"mock": provider}}))
        (agent / "settings.json").write_text(json.dumps({"retry": {"enabled": False}, **settings}))
        offline = {"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "PI_SKIP_VERSION_CHECK": "1"}
        return {"HOME": str(home), "PI_CODING_AGENT_DIR": str(agent), **offline}

    def _next_step(self, request):
        step = self.steps.pop(0) if self.steps else say("done")
        return step(request) if callable(step) else step

    def _send(self, handler, step):
        handler.send_response(step.get("status", 200))
        handler.send_header("Content-Type", "application/json" if "status" in step else "text/event-stream")
        handler.end_headers()
        if "status" in step:
            handler.wfile.write(b'{"error": {"message": "the scripted provider failed"}}')
            return
        delta = step
        if "tool" in step:
            function = {"name": step["tool"], "arguments": json.dumps(step["arguments"])}
            identity = {"index": 0, "id": f"call_{next(self._call_ids)}", "type": "function"}
            delta = {"tool_calls": [{**identity, "function": function}]}
        chunks = [
            {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]},
            {
                "choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if "tool" in step else "stop"}],
                "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
            },
        ]
        for data in [*map(json.dumps, chunks), "[DONE]"]:
            handler.wfile.write(f"data: {data}\n\n".encode())
