"""`serve http`, as a client sees it."""

import contextlib
import http.client
import json
import re

import gpuyard
from gpuyard.serve.snapshots.decider import REHEARSAL
from tests.command import gpuyard_in
from tests.servers import serve, until


@contextlib.contextmanager
def server(folder, flags=""):
    def ask(method, path, body=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request(method, path, body, {k.replace("_", "-"): v for k, v in headers.items()})
        answer = connection.getresponse()
        return answer.status, answer.read().decode()

    process, output = serve(folder, f"http --port 0 {flags}"), folder / "output.txt"
    try:
        port = int(until(lambda: re.search(r":(\d+)/decide", output.read_text()), seconds=300)[1])
        yield ask
    finally:
        process.terminate()
        process.wait()
    assert "Traceback" not in output.read_text() and process.returncode == 0


def test_it_answers_as_the_python_call_does_and_refuses_what_is_wrong(tmp_path):
    with server(tmp_path, "--max-mb 1") as ask:
        status, answer = ask("POST", "/decide", json.dumps(REHEARSAL))
        assert (status, json.loads(answer)) == (200, gpuyard.decide(REHEARSAL))
        surrogate = json.dumps(REHEARSAL).replace("spare", r"\udc00")
        wrong = {"{": "not valid JSON", "[" * 10**5: "JSON", "{}": "required", surrogate: "[0].id"}
        for name in ("host", "H100", "gpus"):
            wrong[json.dumps(REHEARSAL).replace(f'"{name}"', r'"\udc00"')] = "hosts[0]"
        for key, value in {"budgets": 1, "usage": {}, "host_sets": [], "speeds": {}}.items():
            wrong[json.dumps(REHEARSAL | {key: {"\udc00": value}})] = "not valid Unicode"
        for times, cause in (({"submit": 1}, "before the job was"), ({"start": 2}, "after now")):
            wrong[json.dumps(REHEARSAL | {"jobs": [REHEARSAL["jobs"][0] | times]})] = cause
        for body, cause in wrong.items():
            status, answer = ask("POST", "/decide", body)
            assert status == 400 and cause in json.loads(answer)["error"]
        assert ask("POST", "/decide", Content_Length=str(2**21))[0] == 413
        assert ask("GET", "/health", Host="example.com")[0] == 400
        assert "gpuyard_pass_seconds_count 12.0" in ask("GET", "/metrics")[1]


def test_a_token_is_needed_beyond_loopback_and_then_on_every_request(tmp_path, monkeypatch):
    monkeypatch.delenv("GPUYARD_TOKEN", raising=False)
    assert "GPUYARD_TOKEN" in gpuyard_in(tmp_path, "serve http --host 0.0.0.0", 1).stderr
    monkeypatch.setenv("GPUYARD_TOKEN", "secret")
    with server(tmp_path) as ask:
        assert ask("GET", "/health")[0] == ask("GET", "/health", Authorization="Bearer é")[0] == 401
        assert ask("GET", "/health", Authorization="Bearer secret")[0] == 200
