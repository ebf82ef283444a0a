"""What a server tells its operator: Prometheus metrics, its health, and a log of its decisions."""

import json
import logging.handlers
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import prometheus_client as prometheus
from waitress.server import create_server

from gpuyard.errors import InputError
from gpuyard.serve import systemd
from gpuyard.serve.cluster import Job

LOG = "decisions.jsonl"
LOG_MB, LOG_FILES = 320, 5  # in all
HUNG_AFTER_S = 600  # without the end of a pass, good or bad: twice the longest interval


class Monitor:
    def __init__(
        self, say: Callable[[str], None], log: Path | None = None, log_mb: int = LOG_MB
    ) -> None:
        self.say, self.registry = say, prometheus.CollectorRegistry()
        ours: dict[str, Any] = {"namespace": "gpuyard", "registry": self.registry}
        self.pass_seconds = prometheus.Histogram("pass_seconds", "The time of a pass", **ours)
        self.events = prometheus.Counter("events", "Lines of the decision log", ["event"], **ours)
        self.falling_back = prometheus.Gauge("falling_back", "1 while fair share decides", **ours)
        self.jobs = prometheus.Gauge("jobs", "Jobs that it looks after", ["state"], **ours)
        self.usage = prometheus.Gauge("usage_gpu_seconds", "In the window", ["team"], **ours)
        self.last_pass = prometheus.Gauge("last_pass_time_seconds", "When one last ended", **ours)
        self.app = prometheus.make_wsgi_app(self.registry)
        self._fallback: str | None = None
        self._trouble: str | None = None
        self._is_ready, self._alive_at = False, time.monotonic()
        self._file = log and logging.handlers.RotatingFileHandler(
            log,
            maxBytes=log_mb * 2**20 // LOG_FILES,
            backupCount=LOG_FILES - 1,
            encoding="utf-8",
            delay=True,
        )

    def close(self) -> None:
        if self._file:
            self._file.close()

    def publish(self, host: str, port: int) -> None:
        """Serve /metrics, /healthz (the loop turns) and /readyz (the last pass went well)."""
        try:
            server: Any = create_server(self._answer, host=host, port=port, threads=2)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot listen on {host}, port {port}: {error}") from None
        threading.Thread(target=server.run, daemon=True).start()
        listening = getattr(server, "effective_listen", None)  # where a name has many addresses
        port = listening[0][1] if listening else server.effective_port
        self.say(f"The metrics are at http://{host}:{port}/metrics")

    def _answer(self, request: dict[str, Any], respond: Callable[..., Any]) -> Any:
        if request["PATH_INFO"] not in ("/healthz", "/readyz"):
            return self.app(request, respond)
        problem = None
        if time.monotonic() - self._alive_at > HUNG_AFTER_S:
            problem = f"no pass has ended in {HUNG_AFTER_S} s"
        elif request["PATH_INFO"] == "/readyz":
            problem = self._trouble if self._is_ready else "no pass has ended yet"
        status = "503 Service Unavailable" if problem else "200 OK"
        respond(status, [("Content-Type", "text/plain; charset=utf-8")])
        return [f"{problem or 'ok'}\n".encode(errors="replace")]

    def note_pass(self, trouble: str | None) -> None:
        if trouble is None:
            self.last_pass.set_to_current_time()
        if trouble != self._trouble:
            self.log("trouble" if trouble else "recovered", reason=trouble or "a pass")
        self._trouble = trouble
        self.alive()

    def alive(self) -> None:
        """For the health checks: a pass has ended, or this replica is still standing by."""
        self._is_ready, self._alive_at = True, time.monotonic()
        systemd.notify("READY=1\nWATCHDOG=1")

    def log(self, event: str, quiet: bool = False, **details: Any) -> None:
        """A line of JSON in the file. Unless `quiet`, the terminal gets it too, escaped."""
        self.events.labels(event).inc()
        if self._file:
            line = json.dumps({"time": round(time.time(), 3), "event": event} | details)
            self._file.emit(logging.makeLogRecord({"msg": line}))
        if quiet:
            return
        shown = " ".join(f"{key}={json.dumps(value)}" for key, value in details.items())
        self.say(f"{time.strftime('%H:%M:%S')} {event} {shown:.400}")

    def count(self, jobs: Iterable[Job], usage: dict[str, Any]) -> None:
        states = Counter(
            "running" if job.on else "left_alone" if job.blocked else "waiting" for job in jobs
        )
        for state in ("waiting", "left_alone", "running"):
            self.jobs.labels(state).set(states[state])
        for team, account in usage.items():
            self.usage.labels(team).set(account["used"])

    def note_fallback(self, cause: str | None) -> None:
        self.falling_back.set(cause is not None)
        if cause != self._fallback:
            self.log(
                "fallback" if cause else "recovered", reason=cause or "the policy decides again"
            )
        self._fallback = cause
