"""Time and memory to import and simulate an invented `sacct` log of 100,000 and 1,000,000 rows."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl


def write_log(path: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    submit = 1.7e9 + rng.exponential(40, rows).cumsum()
    seconds = rng.lognormal(7.5, 1.3, rows).clip(1, 86_399).astype(int)
    gpus = rng.choice([1, 2, 4, 8, 16], rows, p=[0.45, 0.2, 0.15, 0.15, 0.05])

    def dates(times: np.ndarray, spelling: str = "%Y-%m-%dT%H:%M:%S") -> pl.Series:
        return pl.from_epoch(pl.Series(times.astype(int))).dt.strftime(spelling)

    tres = {
        n: f"billing={n},cpu={4 * n},gres/gpu={n},mem={n}0G,node={-(-n // 8)}"
        for n in set(gpus.tolist())
    }
    columns = {
        "JobID": np.arange(rows),
        "JobName": "train",
        "Account": "lab" + pl.Series(rng.integers(40, size=rows)).cast(str),
        "State": "COMPLETED",
        "Submit": dates(submit),
        "Start": dates(submit + 5),
        "End": dates(submit + 5 + seconds),
        "Elapsed": dates(seconds, "%H:%M:%S"),
        "Timelimit": "1-00:00:00",
        "AllocTRES": pl.Series(gpus).replace_strict(tres),
    }
    pl.DataFrame(columns).write_csv(path, separator="|")


def measured(folder: str, *arguments: str) -> str:
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return f"{time.perf_counter() - began:.1f} s, {usage.ru_maxrss / 1024:,.0f} MB"


def main() -> None:
    if len(sys.argv) > 1:  # in a process of its own, or the others would inherit its peak memory
        write_log(Path("log"), int(sys.argv[1]))
        return
    print("| rows | `import` | `simulate` | peer: Python's `csv` reading it |\n|---:|---|---|---|")
    for rows in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            measured(folder, str(Path(__file__).resolve()), str(rows))
            cells = [
                measured(
                    folder, "-m", "gpuyard", "import", "log", "--gpus", "448", "--out", "site"
                ),
                measured(folder, "-m", "gpuyard", "simulate", "site", "--out", "run"),
                measured(folder, "-c", "import csv; list(csv.reader(open('log'), delimiter='|'))"),
            ]
        print(f"| {rows:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
