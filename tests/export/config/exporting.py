"""A small scenario with something of every kind for a scheduler's configuration to hold."""

from gpuyard.export.config import export_config

JOBS = [
    {"id": "a", "team": "lab/nlp", "gpus": 8, "user": "ann"},
    {"id": "b", "team": "lab/cv", "gpus": 4, "priority": 2},
    {"id": "c", "team": "Ops & Tools", "gpus": 4, "min_runtime": 0},
    {"id": "d", "team": "Ops & Tools", "gpus": 1, "kind": "debug"},
]


def described(**changes):
    return {
        "format": 1,
        "cluster": [{"name": "main", "gpu": "H100", "hosts": 2, "gpus_per_host": 8}],
        "budgets": {
            "lab": {"share": 62.5, "children": {"nlp": {"share": 3, "max_gpus": 12}, "cv": 1}},
            "Ops & Tools": 37.5,
        },
        "rules": {"max_min_runtime": "2h"},
        "workload": {"jobs": [{"submit": 0, "duration": "1h"} | job for job in JOBS]},
    } | changes


def exported(folder, to, policy, **changes):
    return export_config(described(**changes), to, folder, policy=policy, threads=1)


def gap_texts(done):
    return " ".join([*(gap["text"] for gap in done["gaps"]), *done["not_simulated"]])
