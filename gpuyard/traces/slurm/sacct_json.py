"""`sacct --json` as the table that `sacct` would print."""

from typing import Any

from gpuyard.scenarios.tables import Table, table_of
from gpuyard.traces.documents import each_of


def sacct_table(source: str, document: dict[str, Any]) -> Table:
    return table_of(source, each_of(source, document, "jobs", _row), unit="job")


def _row(job: dict[str, Any]) -> dict[str, Any]:
    time, array, het = job["time"], job.get("array") or {}, job.get("het") or {}
    name, state = job["job_id"], job["state"]["current"]
    if array.get("job_id") and _number(array.get("task_id")) is not None:
        name = f"{array['job_id']}_{_number(array['task_id'])}"
    elif het.get("job_id"):
        name = f"{het['job_id']}+{_number(het.get('job_offset')) or 0}"
    return {
        "jobid": name,
        "state": state if isinstance(state, str) else state[0],
        "submit": _number(time["submission"]) or None,
        "start": _number(time["start"]) or None,
        "end": _number(time["end"]) or None,
        "elapsedraw": _number(time["elapsed"]),
        # Older versions write "no limit" as one of the two largest 32-bit numbers.
        "timelimitraw": limit if (limit := _number(time.get("limit")) or 0) < 2**31 else None,
        "alloctres": _tres(job["tres"]["allocated"]),
        "reqtres": _tres(job["tres"].get("requested") or ()),
        "comment": (job.get("comment") or {}).get("job"),
        **{key: job.get(key) for key in ("user", "account", "partition", "qos")},
    }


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
