"""The estimate that a policy which predicts goes by, from the stays that have finished."""

import math
import statistics


def work_left(job, done, finished):
    """`finished` has the jobs that had finished when it joined the queue, in that order."""
    stated = (job.estimate or 0) - done
    kind = (job.user or ("team", job.team), job.gpus)
    recent = [each for each in finished if (each.user or ("team", each.team), each.gpus) == kind]
    longer = [each for each in recent[-5:] if each.duration > done + 1e-6]
    if not longer:
        return stated
    if stated > 1e-6:
        if len(longer) < 5:
            return stated
        errors = [math.log((each.estimate or each.duration) / each.duration) for each in longer]
        spread = statistics.stdev(math.log(each.duration) for each in longer)
        if spread >= math.hypot(*errors) / math.sqrt(5) / 2:
            return stated
    return statistics.fmean(each.duration for each in longer) - done
