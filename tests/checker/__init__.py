"""A plain check of a run's files against the rules and the definitions of the measures.

It imports nothing from gpuyard. From the repository's root: python -m tests.checker RUN_FOLDER
"""

from tests.checker.measures import check_measures
from tests.checker.record import Record
from tests.checker.rules import Replay


def check(folder):
    record = Record(folder)
    replay = Replay(record)
    replay.play()
    check_measures(record, replay)
    return record
