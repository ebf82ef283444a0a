"""`serve http`: POST a snapshot to /decide, and get the decisions."""

import hmac
import ipaddress
import json
from collections.abc import Callable
from typing import Any

import flask
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from gpuyard.errors import InputError
from gpuyard.serve.monitoring import Monitor
from gpuyard.serve.snapshots import Decider

TOKEN_VARIABLE = "GPUYARD_TOKEN"


def serve_http(
    decider: Decider,
    host: str,
    port: int,
    token: str | None,
    max_mb: int,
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
    decider.rehearse()
    app = make_app(decider, token, say)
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
    say(f"{decider.policy.name} answers at http://{shown}:{server.effective_port}/decide")
    server.run()


def make_app(decider: Decider, token: str | None, say: Callable[[str], None]) -> flask.Flask:
    app, monitor = flask.Flask(__name__), Monitor(say)

    @app.before_request
    def authorise() -> None:
        given = flask.request.headers.get("Authorization", "")
        if token and not hmac.compare_digest(given.encode(), f"Bearer {token}".encode()):
            flask.abort(401, "send the token, as the header Authorization: Bearer TOKEN")

    @app.errorhandler(HTTPException)
    def explain(error: HTTPException) -> tuple[dict[str, Any], int]:
        return {"error": error.description}, error.code or 500

    @app.post("/decide")
    def decide() -> dict[str, Any]:
        try:
            snapshot = json.loads(flask.request.get_data())
        except (ValueError, RecursionError) as error:
            flask.abort(400, f"snapshot: not valid JSON: {error}")
        try:
            with monitor.pass_seconds.time():
                decisions = decider.decide(snapshot)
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
