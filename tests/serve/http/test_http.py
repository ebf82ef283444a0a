"""`serve http`, as a client sees it."""

import contextlib
import http.client
import json
import re

import pytest

import gpuyard
from gpuyard.serve.http.server import make_app
from gpuyard.serve.snapshots import Decider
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
    with server(tmp_path, "--max-mb 1 --state state --policy fair-share") as ask:
        for route in ("/decide", "/schedule"):
            status, answer = ask("POST", route, json.dumps(REHEARSAL))
            assert (status, json.loads(answer)) == (200, gpuyard.decide(REHEARSAL, "fair-share"))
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
        assert "gpuyard_pass_seconds_count 13.0" in ask("GET", "/metrics")[1]
    with pytest.raises(gpuyard.InputError, match="before that of the last snapshot, 1"):
        gpuyard.Scheduler("fifo", state=tmp_path / "state").decide(REHEARSAL | {"now": 0})


@pytest.mark.parametrize("route", ["/decide", "/schedule"])
def test_a_limit_on_evictions_is_kept_or_refused(route):
    client = make_app(Decider("fair-share", None), None, print).test_client()
    for query, evictions in (("", 1), ("?max_evictions=0", 0)):
        assert len(client.post(route + query, json=REHEARSAL).json["evictions"]) == evictions
    for query in ("max_evictions=-1", "max_evictions=", "max-evictions=0"):
        answer = client.post(f"{route}?{query}", json=REHEARSAL)
        assert answer.status_code == 400 and "max_evictions" in answer.json["error"]


def test_a_token_is_needed_beyond_loopback_and_then_on_every_request(tmp_path, monkeypatch):
    monkeypatch.delenv("GPUYARD_TOKEN", raising=False)
    assert "GPUYARD_TOKEN" in gpuyard_in(tmp_path, "serve http --host 0.0.0.0", 1).stderr
    monkeypatch.setenv("GPUYARD_TOKEN", "secret")
    with server(tmp_path) as ask:
        assert ask("GET", "/health")[0] == ask("GET", "/health", Authorization="Bearer é")[0] == 401
        assert ask("GET", "/health", Authorization="Bearer secret")[0] == 200
