"""A proxy on loopback in front of the local API server, which counts requests and spoils some."""

import contextlib
import http.client
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import yaml

# What can befall a request: a 500 instead of it, a 500 after it was carried out, no answer, or a
# 429 that asks for a pause.
FAIL, FAIL_AFTER, HANG_UP, BUSY = "fail", "fail after", "hang up", "busy"


class Proxy(ThreadingHTTPServer):
    """`fault(method, path)` says what befalls each request. `kubeconfig` leads through here."""

    request_queue_size = 64

    def __init__(self, server, kubeconfig):
        super().__init__(("127.0.0.1", 0), Handler)
        settings = yaml.safe_load(server.kubeconfig.read_text())
        cluster = settings["clusters"][0]["cluster"]
        self.upstream = urlsplit(cluster["server"]).netloc
        self.tls = ssl.create_default_context(cafile=cluster["certificate-authority"])
        settings["clusters"][0]["cluster"] = {"server": f"http://127.0.0.1:{self.server_port}"}
        kubeconfig.write_text(yaml.safe_dump(settings))
        self.kubeconfig, self.requests, self.bytes = kubeconfig, [], 0
        self.fault = lambda method, path: None
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Either end may go away at any time, and the other then sees a closed connection."""


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def handle(self):
        self.upstream = http.client.HTTPSConnection(self.server.upstream, context=self.server.tls)
        with contextlib.closing(self.upstream):
            super().handle()

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path))
        if (fault := self.server.fault(self.command, self.path)) not in (FAIL, BUSY):
            self.upstream.request(self.command, self.path, body, dict(self.headers))
            answer = self.upstream.getresponse()
        if fault is None:
            self.answer(answer.status, iter(answer.read1, b""))
            answer.close()
            return
        self.upstream.close()
        self.close_connection = fault == HANG_UP
        if fault != HANG_UP:
            message = json.dumps({"message": "an injected error"}).encode()
            self.answer(429 if fault == BUSY else 500, [message], pause=fault == BUSY)

    do_GET = do_POST = do_PUT = do_PATCH = relay

    def answer(self, status, chunks, pause=False):
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        if pause:
            self.send_header("Retry-After", "60")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in chunks:
            self.server.bytes += len(chunk)
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")
