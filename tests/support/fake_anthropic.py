"""A loopback server that answers like the Anthropic API: messages and Message Batches.

    with FakeAnthropic() as claude:
        for name, value in claude.env.items():
            monkeypatch.setenv(name, value)

`respond` takes a request's body and returns None for the default reply, a str or dict for the reply's
text, or a `Response`. It also answers each request of a batch, where it may return EXPIRED or CANCELED.
"""

import json
import re
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

DUMMY_KEY = "sk-ant-dummy-for-tests"
LESSON = "Wait for a close above the prior week's high before acting on such a setup."
_STEPS = ("Trend Confirmation", "Entry Signal", "Sentiment Check", "Review Match", "Risk Calculation")
_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


@dataclass
class Response:
    status: int
    body: dict | str | None
    headers: dict = field(default_factory=dict)


EXPIRED, CANCELED = Response(0, {"type": "expired"}), Response(0, {"type": "canceled"})
HTML_PAGE = Response(200, "<html>Sign in to the proxy</html>", {"content-type": "text/html"})
HANG_UP = Response(0, None)
BROKEN_OFF = Response(200, '{"id": "msg_1", "content": [{"type": "te')


def error(status, said="Something went wrong", *, retry_after=None, code=None):
    details = {"details": {"error_code": code}} if code else {}
    cause = {"type": _ERROR_TYPES.get(status, "api_error"), "message": said, **details}
    headers = {} if retry_after is None else {"retry-after": str(retry_after)}
    return Response(status, {"type": "error", "error": cause}, headers)


def prompt_of(body):
    return body["messages"][0]["content"]


def default_text(body):
    prompt = prompt_of(body)
    if "output_config" in body or "one JSON object" in prompt:
        measure = "a return" if "No alpha is known" in prompt else "an alpha"
        figure = re.search(rf"(?i){measure.split()[1]}.*?([+-]\d+\.\d%)", prompt)[1]
        parts = {
            "result": f"The call ended with {measure} of {figure}.",
            "thesis": "The thesis leaned on momentum.",
        }
        reflection = parts if "`result`" in prompt else {"reflection": " ".join([*parts.values(), LESSON])}
        return {**reflection, "lesson": LESSON, "source_type": "factual"}
    if "Step 6: Final Decision" in prompt and "Rating: <" in prompt:
        cited = " ".join(re.findall(r"L-[0-9a-f]{6}", prompt)[:1])
        steps = "".join(f"## Step {n}: {step}\nChecked.\n\n" for n, step in enumerate(_STEPS, 1))
        steps = steps.replace("Match\nChecked.", f"Match\nChecked. {cited}".strip())
        ending = "Rating: Buy\nConviction: 7/10\nEntry: 100 | Exit: 110 | Stop: 95"
        return f"{steps}## Step 6: Final Decision\nThe trend holds.\n\n{ending}"
    return "The figures point one way. Act on the largest of them first."


def message(body, text=None, *, stop_reason="end_turn", thinking=False, usage=None):
    text = default_text(body) if text is None else text
    text = text if isinstance(text, str) else json.dumps(text)
    thought = [{"type": "thinking", "thinking": "Let me see.", "signature": "x"}] if thinking else []
    sent, received = usage or (len(prompt_of(body)) // 4, len(text) // 4)
    reply = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"]}
    content = {"content": [*thought, {"type": "text", "text": text}], "stop_reason": stop_reason}
    return Response(200, {**reply, **content, "usage": {"input_tokens": sent, "output_tokens": received}})


class FakeAnthropic:
    def __init__(self, respond=None, *, delay=0.0):
        self.respond = respond or (lambda body: None)
        self.delay = delay
        self.requests = []  # the body of each POST /v1/messages
        self.batches = []  # each has id, requests, created_at and ended
        self.batches_end_at_once = True
        self.before_create = lambda: None  # a Response from it refuses the batch
        self.after_create = lambda: None  # a Response from it replaces the answer; the batch exists
        self.edit_results = lambda lines: lines
        self.most_in_flight = self.in_flight = 0
        self._lock = threading.Lock()

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.env = {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": DUMMY_KEY, "NO_PROXY": "127.0.0.1"}
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    @property
    def prompts(self):
        return [prompt_of(body) for body in self.requests]

    def script(self, *answers):
        """The next requests get these answers in turn, and later ones the default."""
        queue = list(answers)
        self.respond = lambda body: queue.pop(0) if queue else None

    def end_batches(self):
        for batch in self.batches:
            batch["ended"] = True

    def add_batch(self, requests):
        batch = {"requests": requests, "created_at": datetime.now(UTC), "ended": self.batches_end_at_once}
        with self._lock:
            batch["id"] = f"msgbatch_{len(self.batches)}"
            self.batches.append(batch)
        return batch

    def route(self, method, target, body):
        url = urlsplit(target)
        if (method, url.path) == ("POST", "/v1/messages"):
            return self._message(body)
        if url.path == "/v1/messages/batches":
            return self._create(body["requests"]) if method == "POST" else self._list(parse_qs(url.query))
        for batch in self.batches:
            if url.path == f"/v1/messages/batches/{batch['id']}":
                return Response(200, self._describe(batch))
            if url.path == f"/v1/messages/batches/{batch['id']}/results" and batch["ended"]:
                lines = self.edit_results([json.dumps(line) + "\n" for line in self._results(batch)])
                return Response(200, "".join(lines), {"content-type": "application/binary"})
        return error(404, "Not found")

    def _answer(self, body):
        answer = self.respond(body)
        return answer if isinstance(answer, Response) else message(body, answer)

    def _message(self, body):
        with self._lock:
            self.requests.append(body)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            time.sleep(self.delay)
            return self._answer(body)
        finally:
            with self._lock:
                self.in_flight -= 1

    def _create(self, requests):
        ids = {one["custom_id"] for one in requests if re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", one["custom_id"])}
        if not requests or len(ids) < len(requests):
            return error(400, "Each request needs a valid custom_id of its own")
        if refusal := self.before_create():
            return refusal
        batch = self.add_batch(requests)
        return self.after_create() or Response(200, self._describe({**batch, "ended": False}))

    def _list(self, query):
        """Two to a page, so that a client must turn pages."""
        listed = [self._describe(batch) for batch in reversed(self.batches)]
        if "after_id" in query:
            listed = listed[[batch["id"] for batch in listed].index(query["after_id"][0]) + 1 :]
        page = listed[:2]
        ends = {"first_id": page[0]["id"], "last_id": page[-1]["id"]} if page else {}
        return Response(200, {"data": page, "has_more": len(listed) > 2, **ends})

    def _results(self, batch):
        """In reverse, since the service promises no order."""
        if "results" not in batch:
            batch["results"] = []
            for request in reversed(batch["requests"]):
                answer = self._answer(request["params"])
                if answer.status == 200:
                    result = {"type": "succeeded", "message": answer.body}
                else:
                    result = {"type": "errored", "error": answer.body} if answer.status else answer.body
                batch["results"].append({"custom_id": request["custom_id"], "result": result})
        return batch["results"]

    def _describe(self, batch):
        counts = dict.fromkeys(["processing", "succeeded", "errored", "canceled", "expired"], 0)
        if batch["ended"]:
            for line in self._results(batch):
                counts[line["result"]["type"]] += 1
        else:
            counts["processing"] = len(batch["requests"])
        return {
            "id": batch["id"],
            "type": "message_batch",
            "processing_status": "ended" if batch["ended"] else "in_progress",
            "request_counts": counts,
            "created_at": batch["created_at"].isoformat(),
            "expires_at": (batch["created_at"] + timedelta(days=1)).isoformat(),
            "results_url": f"{self.url}/v1/messages/batches/{batch['id']}/results"
            if batch["ended"]
            else None,
        }


@contextmanager
def serving(monkeypatch, kind=FakeAnthropic):
    """A server that this process talks to, with no pause between retries."""
    with kind() as fake:
        for name, value in fake.env.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr("reflection_assets.llm.retries.FIRST_PAUSE_SECONDS", 0)
        yield fake


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        length = int(self.headers.get("content-length", 0))
        content = self.rfile.read(length)
        if len(content) < length:
            return
        if self.headers.get("authorization") or self.headers.get("x-api-key"):
            response = self.server.fake.route(self.command, self.path, json.loads(content or "null"))
        else:
            response = error(401, "A key is required")
        if response.body is None:
            return
        body = (response.body if isinstance(response.body, str) else json.dumps(response.body)).encode()
        headers = {"content-type": "application/json", "content-length": len(body), **response.headers}
        try:
            self.send_response(response.status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)
        except ConnectionError:
            pass  # the test killed its client

    do_POST = do_GET

    def log_message(self, *args):
        pass
