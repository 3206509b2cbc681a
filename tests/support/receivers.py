"""A webhook and a mail server on loopback, which keep what they are sent."""

import email
import email.policy
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from aiosmtpd.controller import Controller

from tests.support.servers import free_port

TOKEN = "hunter2token"


@contextmanager
def webhook():
    """Set `status` to make it refuse."""
    hook = SimpleNamespace(posts=[], status=200)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if hook.status == 200:
                hook.posts.append(body)
            self.send_response(hook.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        hook.port = server.server_port
        hook.url = f"json://127.0.0.1:{hook.port}/{TOKEN}"
        yield hook
        server.shutdown()


@contextmanager
def mail_server():
    box = SimpleNamespace(mails=[])

    class Handler:
        async def handle_DATA(self, server, session, envelope):
            box.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    controller = Controller(Handler(), "127.0.0.1", free_port(), server_hostname="localhost")
    controller.start()
    box.url = f"mailto://127.0.0.1:{controller.port}?from=reports@fund.example&to=desk@fund.example"
    yield box
    controller.stop()
