"""What each job in Slurm's accounting had: GPUs or parts of them, hosts, CPUs and memory."""

import re
from typing import NamedTuple

import polars as pl

from gpuyard.scenarios.cluster import MAX_GPUS
from gpuyard.scenarios.reading.tables import InputTable
from gpuyard.traces.log import SLICE
from gpuyard.traces.sharing import Sharing
from gpuyard.traces.slurm.notation import Gres, count_in, gigabytes, gres_in, tres_of

# In order of trust. GPUs are among the TRES only at a site that accounts for them, and Slurm
# dropped the two GRES columns in version 20.11.
RESOURCES = ("alloctres", "allocgres", "reqtres", "reqgres")
GPU_PLUGIN = "7696487"  # AllocGRES may give this number in place of `gpu`
_MEASURED = {"gpus": pl.Float64, SLICE: pl.String, "gpu_types": pl.String}
_MEASURED |= dict.fromkeys(("hosts", "cpus", "memory_gb"), pl.Float64)


class _Cell(NamedTuple):
    gres: list[Gres]
    hosts: int
    cpus: int
    memory_gb: float


def resources_of(table: InputTable, sharing: Sharing) -> dict[str, pl.Series]:
    """The job table's columns for these. Logs repeat a few requests very often, so each different
    one is read once."""
    cells = {name: _read_column(table, name) for name in RESOURCES}
    hosts = table.text("nodelist" if sharing.depends_on_host else "")
    requests = pl.DataFrame(
        {name: table.text(name) for name in RESOURCES}
        | {"nodes": table.text("nnodes").fill_null(table.text("allocnodes"))}
        | {"host": hosts.str.extract(r"^([^,\[]*(?:\[[0-9]+)?)").str.replace("[", "", literal=True)}
    )
    distinct = requests.unique(maintain_order=True)
    rows = [
        _measure({name: cells[name][row[name]] for name in RESOURCES if row[name]}, row, sharing)
        for row in distinct.iter_rows(named=True)
    ]
    measured = pl.concat([distinct, pl.DataFrame(rows, _MEASURED, orient="row")], how="horizontal")
    joined = requests.join(
        measured, requests.columns, "left", nulls_equal=True, maintain_order="left"
    )
    return joined.select(*_MEASURED).to_dict()


def _read_column(table: InputTable, column: str) -> dict[str, _Cell]:
    cells = {}
    for text in table.text(column).drop_nulls().unique(maintain_order=True):
        plain = re.sub(r"\bper_[a-z]+:", "", text.lower()).replace(f"{GPU_PLUGIN}:", "gpu:")
        tres = tres_of(plain)
        try:
            if "=" in plain and re.search(r",[^=,]*=?$", plain):
                raise ValueError("it was cut off")
            hosts, cpus = (count_in(tres.get(key, "0")) for key in ("node", "cpu"))
            cells[text] = _Cell(
                gres_in(plain), hosts, cpus, gigabytes(tres.get("mem", "0").upper())
            )
            if sum(each.number for each in cells[text].gres) > MAX_GPUS:
                raise ValueError("past the limit")
        except ValueError:
            table.refuse(table.text(column) == text, column, "is not a list of resources")
    return cells


def _measure(cells: dict[str, _Cell], row: dict[str, str], sharing: Sharing) -> tuple[object, ...]:
    tres = cells.get("alloctres") or cells.get("reqtres") or _Cell([], 0, 0, 0)
    stated = row["nodes"] or ""
    hosts = tres.hosts or (count_in(stated) if re.fullmatch("[0-9]{1,6}K?", stated) else 0)
    # The type that a job got says nothing of what it needs; the one that it asked for does.
    asked = [each.type for name in RESOURCES[2:] if name in cells for each in cells[name].gres]
    types = list(dict.fromkeys(filter(None, asked)))
    source = next((name for name, cell in cells.items() if cell.gres), None)
    gpus, slices = 0.0, set()
    for each in cells[source].gres if source else ():
        model = each.type or (types[0] if len(types) == 1 else "")
        part = sharing.part(each.name, model, row["host"] or "")
        gpus += each.number * part.fraction
        slices.add(part.slice)
    if source == "reqgres" and "per_job:" not in row[source].lower():
        gpus *= hosts or 1  # as --gres does, it counts for each node
    amounts = (hosts or None, tres.cpus or None, tres.memory_gb or None)
    return gpus, slices.pop() if len(slices) == 1 else None, "|".join(types) or None, *amounts
