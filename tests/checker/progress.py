"""How far a stay has got: its checkpoints, its changes of speed, and what will end it."""

import math


def seconds(work, speed):
    return max(1, math.ceil(work / speed - 1e-6))


class Progress:
    def __init__(self, record, job, pool, start, work):
        self.rules, self.job, self.pool, self.start, self.work = (
            record.rules,
            job,
            pool,
            start,
            work,
        )
        resumes = work < job.duration
        self.working = start + self.rules.startup + resumes * self.rules.restore_time
        self.every, self.saves = self.rules.checkpoint_every, job.resumable and not job.service
        blocks = self.every and self.saves and self.rules.checkpoint_mode == "blocking"
        self.pause = self.rules.checkpoint_time if blocks else 0
        self.speeds = []  # (from which working second, speed)

    def worked(self, elapsed):
        cycles, rest = divmod(elapsed, self.every + self.pause) if self.pause else (0, elapsed)
        return cycles * self.every + (min(rest, self.every) if self.pause else rest)

    def time_after(self, worked):
        pauses = math.ceil(worked / self.every) - 1 if self.pause else 0
        return self.working + worked + pauses * self.pause

    def done(self, worked):
        ends = [since for since, _ in self.speeds[1:]] + [math.inf]
        return sum(
            speed * max(0, min(worked, end) - since)
            for (since, speed), end in zip(self.speeds, ends, strict=False)
        )

    def set_speed(self, now, speed):
        if self.speeds and (speed == self.speeds[-1][1] or self.end[0] <= now):
            return
        worked = self.worked(max(0, now - self.working))
        finish = self.time_after(worked + seconds(self.work - self.done(worked), speed))
        self.speeds.append((worked, speed))
        ends = [(finish, "finished")]
        if (self.job.gpu_memory_used_gb or 0) > self.pool.slice_memory:
            ends = [(self.working + 1, "out_of_memory")]
        self.end = min(ends + self.limits(), key=lambda end: end[0])

    def limits(self):
        job = self.job
        return [
            (self.start + (job.time_limit or math.inf), "time_limit"),
            (math.inf if job.until is None else max(job.until, self.start + 1), "retired"),
        ]

    def kept(self, now, ending):
        """The time after start-up that is not thrown away."""
        elapsed, rules = max(0, now - self.working), self.rules
        if ending in ("finished", "horizon", "retired"):
            return elapsed
        if ending == "out_of_memory" or not self.job.resumable:
            return 0
        warned = ending in ("evicted", "drained") and rules.grace_period > 0
        if not (self.every and self.saves) or (
            warned and rules.grace_period >= rules.checkpoint_time
        ):
            return elapsed
        if self.pause:
            return elapsed // (self.every + self.pause) * (self.every + self.pause)
        return max(0, (elapsed - rules.checkpoint_time) // self.every * self.every)
