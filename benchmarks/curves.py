"""Draw several methods' learning curves in one figure.

python -m benchmarks.curves OUT.svg LABEL=FOLDER...

A folder is one run, or has a run for each training seed.
"""

import sys
from pathlib import Path

from gpuyard.training.curves import curves_svg

if __name__ == "__main__":
    given = dict(argument.rsplit("=", 1) for argument in sys.argv[2:])
    runs = {name: sorted(Path(folder).rglob("curve.csv")) for name, folder in given.items()}
    methods = {name: [curve.parent for curve in curves] for name, curves in runs.items()}
    Path(sys.argv[1]).write_text(curves_svg(methods))
