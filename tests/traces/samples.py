"""Small invented logs, one in each format. They hold the same two jobs, where the format can."""

import json

SACCT_FIELDS = "JobID,JobName,User,Account,Partition,State,Submit,Start,End,Timelimit,AllocTRES"
SACCT = f"""\
{SACCT_FIELDS.replace(",", "|")}
1|train|ann|nlp|gpu|COMPLETED|2025-09-13T10:00:00|2025-09-13T10:01:00|2025-09-13T11:01:00|1-00:00:00|cpu=8,gres/gpu:a100=16,gres/gpu=16,mem=4G,node=2
1.batch|batch||nlp||COMPLETED|2025-09-13T10:01:00|2025-09-13T10:01:00|2025-09-13T11:01:00||cpu=4,gres/gpu=8,node=1
2|probe|bob|cv|debug|CANCELLED by 7|2025-09-13T10:02:00|2025-09-13T10:02:00|2025-09-13T10:32:00|UNLIMITED|cpu=1,gres/gpu:a100=4,node=1
"""  # noqa: E501
TABLE = """\
Job,Queued,Began,Ended,Cards,Lab
1,2025-09-13T10:00:00,2025-09-13T10:01:00,2025-09-13T11:01:00,16,nlp
2,2025-09-13T10:02:00,2025-09-13T10:02:00,2025-09-13T10:32:00,4.0,cv
"""
MAP = {"id": "Job", "submit": "Queued", "start": "Began", "end": "Ended", "gpus": "Cards"}
JOBS = "id,submit,duration,gpus\n1,2025-09-13T10:00:00,3600.0,16\n2,2025-09-13T10:02:00,0:30:00,4\n"
SWF = """\
; MaxProcs: 32
1 100 60 3600.0 16 -1 -1 16 86400 -1 1 1 1 -1 1 -1 -1 -1
2 220 0 1800 4 -1 -1 4 -1 -1 5 2 2 -1 1 -1 -1 -1
"""
ITP = "job_id,submission_time,duration,num_gpu\n1,100,3600.0,16\n2,220,1800,4\n"


def pod(name, gpus, created, started=None, ended=None, node="n0", **metadata):
    state = {"terminated": {"finishedAt": f"2025-09-13T{ended}:00Z"}} if ended else {"running": {}}
    scheduled = {"type": "PodScheduled", "status": "True"}
    return {
        "metadata": {"name": name, "creationTimestamp": f"2025-09-13T{created}:00Z"} | metadata,
        "spec": {
            "nodeName": node,
            "containers": [{"resources": {"limits": {"nvidia.com/gpu": gpus}}}],
        },
        "status": {
            "phase": "Succeeded" if ended else "Running",
            "conditions": [scheduled | {"lastTransitionTime": f"2025-09-13T{started}:00Z"}],
            "containerStatuses": [{"state": state}],
        }
        if started
        else {"phase": "Pending"},
    }


GANG = {"labels": {"scheduling.x-k8s.io/pod-group": "g"}, "namespace": "nlp"}
PODS = json.dumps(
    {
        "items": [
            pod("a", "8", "10:00", "10:01", "11:00", **GANG),
            pod("b", "8", "10:00", "10:01", "11:01", "n1", **GANG),
            pod("c", "4", "10:02", "10:02", "10:32", annotations={"gpuyard/min-runtime": "0"}),
            pod("d", "1", "10:02", "10:02"),
            pod("e", "1", "10:02"),
            pod("f", "0", "10:02", "10:02", "10:32"),
        ]
    }
)
# For each: the text, and what `import_log` must be told.
LOGS = {
    "sacct": (SACCT, {}),
    "headerless": (SACCT.partition("\n")[2], {"fields": SACCT_FIELDS}),
    "mapped": (TABLE, {"map": MAP | {"team": "Lab"}}),
    "jobs": (JOBS, {}),
    "swf": (SWF, {}),
    "itp": (ITP, {}),
    "pods": (PODS, {}),
}
