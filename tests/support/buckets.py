"""A real S3 server on loopback, behind a relay that counts its requests and can be told to fail."""

import http.client
import json
import tempfile
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from pyarrow.fs import S3FileSystem

from tests.support.servers import Process, free_port, program, wait_for

KEY, SECRET = "testing-id", "testing-secret"
BUCKET = "fund"


class Relay(ThreadingHTTPServer):
    """`before` and `after` get each request's method and path. If one returns True, the line is cut there."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target = port
        self.reset()

    def reset(self):
        self.requests, self.uploaded = [], []
        self.before = self.after = lambda method, path: False

    def handle_error(self, *_):
        """Its clients are killed on purpose."""

    def environment(self):
        return {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.server_port}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
        }

    def files(self):
        """The bucket as another program sees it."""
        address = f"http://127.0.0.1:{self.target}"
        return S3FileSystem(
            access_key=KEY,
            secret_key=SECRET,
            endpoint_override=address,
            region="us-east-1",
            allow_bucket_creation=True,
        )

    def upload(self, url, content):
        import obstore

        bucket, _, key = url.removeprefix("s3://").partition("/")
        options = {"access_key_id": KEY, "secret_access_key": SECRET, "region": "us-east-1"}
        address = f"http://127.0.0.1:{self.target}"
        store = obstore.store.S3Store(
            bucket, endpoint=address, client_options={"allow_http": True}, **options
        )
        store.put(key, content.encode() if isinstance(content, str) else content)

    def upload_folder(self, folder, url):
        for path in Path(folder).rglob("*"):
            if path.is_file():
                self.upload(f"{url}/{path.relative_to(folder).as_posix()}", path.read_bytes())

    def download(self, url):
        with self.files().open_input_stream(url.removeprefix("s3://")) as file:
            return file.read()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        relay = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        relay.requests.append((self.command, self.path))
        relay.uploaded.append(len(body))
        self.close_connection = True
        if relay.before(self.command, self.path):
            return
        connection = http.client.HTTPConnection("127.0.0.1", relay.target)
        connection.request(self.command, self.path, body, dict(self.headers))
        reply = connection.getresponse()
        content = reply.read()
        connection.close()
        if relay.after(self.command, self.path):
            return
        self.close_connection = False
        self.send_response_only(reply.status)
        for name, value in reply.getheaders():
            if name.lower() != "transfer-encoding" and (
                name.lower() != "content-length" or self.command == "HEAD"
            ):
                self.send_header(name, value)
        if self.command != "HEAD":
            self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def log_message(self, *_):
        pass


@contextmanager
def s3_server():
    """Gives the relay in front of SeaweedFS, whose bucket `fund` is empty."""
    with tempfile.TemporaryDirectory() as folder:
        rights = ["Admin", "Read", "List", "Write"]
        user = {"name": "tests", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": rights}
        Path(folder, "s3.json").write_text(json.dumps({"identities": [user]}))
        ports = {
            f"{part}.port{kind}": free_port()
            for part in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        }
        options = {
            **ports,
            **{
                "dir": ".",
                "ip": "127.0.0.1",
                "ip.bind": "127.0.0.1",
                "s3.config": "s3.json",
                "s3.port.iceberg": 0,
            },
            **{
                "master.peers": "none",
                "master.telemetry": "false",
                "master.volumeSizeLimitMB": 512,
                "volume.max": 100,
            },
            "volume.minFreeSpace": "100MiB",
        }
        command = [program("weed"), "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
        with Process(command, cwd=folder) as server, Relay(ports["s3.port"]) as relay:
            threading.Thread(target=relay.serve_forever, daemon=True).start()

            def is_ready():
                with suppress(OSError):
                    relay.files().create_dir(BUCKET)
                    relay.upload(f"s3://{BUCKET}/ready", bytes(2000))
                    return True

            wait_for("SeaweedFS to listen", lambda: "Start Seaweed S3 API Server" in server.output, server)
            wait_for("SeaweedFS", is_ready, server)
            yield relay
            relay.shutdown()
