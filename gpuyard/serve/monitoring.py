"""What a server tells its operator: Prometheus metrics, and a log of its decisions."""

import json
import logging.handlers
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import prometheus_client as prometheus

from gpuyard.errors import InputError

LOG_MB, OLD_LOGS = 64, 4


class Monitor:
    def __init__(self, say: Callable[[str], None], log: Path | None = None) -> None:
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
        self._file = log and logging.handlers.RotatingFileHandler(
            log, maxBytes=LOG_MB * 2**20, backupCount=OLD_LOGS, encoding="utf-8"
        )

    def close(self) -> None:
        if self._file:
            self._file.close()

    def publish(self, host: str, port: int) -> None:
        try:
            server, _ = prometheus.start_http_server(port, host, self.registry)
        except OSError as error:
            raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
        self.say(f"The metrics are at http://{host}:{server.server_port}/metrics")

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

    def note_fallback(self, cause: str | None) -> None:
        self.falling_back.set(cause is not None)
        if cause != self._fallback:
            self.log(
                "fallback" if cause else "recovered", reason=cause or "the policy decides again"
            )
        self._fallback = cause
