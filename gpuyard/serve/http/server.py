"""`serve http`: POST a snapshot to /decide or /schedule, and get the decisions."""

import hmac
import ipaddress
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import flask
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from gpuyard.errors import InputError
from gpuyard.serve.monitoring import Monitor
from gpuyard.serve.scheduler import Scheduler
from gpuyard.serve.snapshots import Decider
from gpuyard.serve.snapshots.decisions import Decisions

TOKEN_VARIABLE = "GPUYARD_TOKEN"


def serve_http(
    decider: Decider,
    host: str,
    port: int,
    token: str | None,
    max_mb: int,
    state: Path | None,
    say: Callable[[str], None],
) -> None:
    try:
        loopback = host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        raise InputError(f"--host: {host!r} is not an IP address") from None
    if not (loopback or token):
        raise InputError(f"--host: {host} is not loopback, so set a token in {TOKEN_VARIABLE}")
    if decider.warning:
        say(decider.warning)
    app = make_app(decider, token, say, state)
    decider.rehearse()
    # Otherwise a web page could reach it through a name that the page's owner points here.
    app.config["TRUSTED_HOSTS"] = None if token else ["localhost", f"[{host}]", host]
    try:
        server: Any = create_server(
            app,
            host=host.replace("localhost", "127.0.0.1"),
            port=port,
            max_request_body_size=max_mb * 2**20,
        )
    except (OSError, ValueError) as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error}") from None
    shown = f"[{host}]" if ":" in host else host
    address = f"http://{shown}:{server.effective_port}"
    say(f"{decider.policy.name} answers at {address}/decide and /schedule")
    server.run()


def make_app(
    decider: Decider, token: str | None, say: Callable[[str], None], state: Path | None = None
) -> flask.Flask:
    app, monitor = flask.Flask(__name__), Monitor(say)
    scheduler = Scheduler(decider, state=state)

    @app.before_request
    def authorise() -> None:
        given = flask.request.headers.get("Authorization", "")
        if token and not hmac.compare_digest(given.encode(), f"Bearer {token}".encode()):
            flask.abort(401, "send the token, as the header Authorization: Bearer TOKEN")

    @app.errorhandler(HTTPException)
    def explain(error: HTTPException) -> tuple[dict[str, Any], int]:
        return {"error": error.description}, error.code or 500

    @app.post("/decide")
    def decide() -> Decisions:
        return answer(decider.decide)

    @app.post("/schedule")
    def schedule() -> Decisions:
        return answer(scheduler.decide)

    def answer(decide: Callable[..., Decisions]) -> Decisions:
        max_evictions = _max_evictions()
        try:
            snapshot = json.loads(flask.request.get_data())
        except (ValueError, RecursionError) as error:
            flask.abort(400, f"snapshot: not valid JSON: {error}")
        try:
            with monitor.pass_seconds.time():
                decisions = decide(snapshot, max_evictions=max_evictions)
        except InputError as error:
            flask.abort(400, str(error))
        monitor.note_fallback(decisions["fallback"])
        return decisions

    @app.get("/metrics")
    def metrics() -> Any:
        return monitor.app

    @app.get("/health")
    def health() -> dict[str, str]:
        return {"policy": decider.policy.name}

    return app


def _max_evictions() -> int | None:
    """A parameter that is misspelt or unreadable must not leave evictions unlimited."""
    query = flask.request.args
    for name in query.keys() - {"max_evictions"}:
        flask.abort(400, f"{name!a:.60} is not a parameter; the only one is max_evictions")
    given = query.getlist("max_evictions")
    if given and not re.fullmatch("[0-9]{1,9}", ",".join(given)):
        flask.abort(400, "max_evictions: give one whole number, of 0 or more")
    return int(given[0]) if given else None
