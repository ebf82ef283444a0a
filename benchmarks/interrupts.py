"""How long commands take to stop: python benchmarks/interrupts.py

Each command gets Ctrl-C or SIGTERM at a few moments of its work, from its imports onwards.
"""

import itertools
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LONG = "ai2-1024 --set horizon=700d --out out"
# A command, and whether it starts from an empty compile cache.
CASES = {
    "simulate": (f"simulate {LONG} --policy pretrained", False),
    "simulate, compiling": (f"simulate {LONG}", True),
    "eval, two workers": (f"eval {LONG} --policy pretrained --threads 2", False),
    "train": ("train ai2-256 --minutes 5 --out out", False),
    "serve http, compiling": ("serve http --port 0", True),
}
MOMENTS_S = (2, 5, 12)


def seconds_to_stop(line: str, cold: bool, moment: float, number: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        process = subprocess.Popen(
            [sys.executable, "-m", "gpuyard", *line.split()],
            cwd=folder,
            env=os.environ | ({"NUMBA_CACHE_DIR": folder} if cold else {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        time.sleep(moment)
        if process.poll() is not None:
            sys.exit(f"`gpuyard {line}` ended by itself: {process.communicate()[0].decode()}")
        sent = time.monotonic()
        process.send_signal(number)
        output = process.communicate()[0].decode()
        taken = time.monotonic() - sent
        if "Traceback" in output or list(Path(folder).rglob("*.part")):
            sys.exit(f"`gpuyard {line}` did not stop cleanly: {output}")
        return taken


if __name__ == "__main__":
    numbers = itertools.cycle([signal.SIGINT, signal.SIGTERM])
    print(f"{'seconds to stop, after':24}", *(f"{moment:4} s" for moment in MOMENTS_S))
    for name, case in CASES.items():
        times = [seconds_to_stop(*case, moment, next(numbers)) for moment in MOMENTS_S]
        print(f"{name:24}", *(f"{each:6.2f}" for each in times), flush=True)
