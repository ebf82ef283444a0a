"""`sacct --json` as the table that `sacct` would print."""

import re
from typing import Any

from gpuyard.scenarios.reading.tables import InputTable, table_of
from gpuyard.traces.documents import each_of
from gpuyard.traces.slurm.sacct import COMES_BACK


def sacct_table(source: str, document: dict[str, Any]) -> InputTable:
    return table_of(source, each_of(source, document, "jobs", _row), unit="job")


def _row(job: dict[str, Any]) -> dict[str, Any]:
    if "submit_time" in job:
        raise ValueError("this is what squeue or scontrol prints; run sacct --json")
    time, array, het = job["time"], job.get("array") or {}, job.get("het") or {}
    name, state = job["job_id"], job["state"]["current"]
    if array.get("job_id") and _number(array.get("task_id")) is not None:
        name = f"{array['job_id']}_{_number(array['task_id'])}"
    elif het.get("job_id"):
        name = f"{het['job_id']}+{_number(het.get('job_offset')) or 0}"
    return {
        "jobid": name,
        "state": _state([state] if isinstance(state, str) else state),
        "submit": _moment(time["submission"]),
        "eligible": _moment(time.get("eligible")),
        "start": _moment(time["start"]),
        "end": _moment(time["end"]),
        "elapsedraw": _number(time["elapsed"]),
        # Older versions write "no limit" as one of the two largest 32-bit numbers.
        "timelimitraw": limit if (limit := _number(time.get("limit")) or 0) < 2**31 else None,
        "alloctres": _tres(job["tres"]["allocated"]),
        "reqtres": _tres(job["tres"].get("requested") or ()),
        "comment": (job.get("comment") or {}).get("job"),
        **{key: job.get(key) for key in ("user", "account", "partition", "qos", "cluster")},
        "nodelist": job.get("nodes"),
    }


def _state(words: list[str]) -> str:
    """A base state and then its flags. As text, a flag such as REQUEUED is printed in its place."""
    return next((word for word in words[1:] if re.match(COMES_BACK, word)), words[0])


def _moment(value: Any) -> Any:
    """A time that is not known is 0, or one of the two largest 32-bit numbers."""
    seconds = _number(value)
    return seconds if seconds and seconds < 2**32 - 2 else None


def _number(value: Any) -> Any:
    """From version 23.02, a number may come as {"set", "infinite", "number"}."""
    if not isinstance(value, dict):
        return value
    return value["number"] if value["set"] and not value["infinite"] else None


def _tres(items: Any) -> str:
    return ",".join(
        f"{item['type']}{'/' + item['name'] if item.get('name') else ''}={item['count']}"
        for item in items
    )
