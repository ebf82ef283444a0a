"""What `gpuyard calibrate` found, kept in its scenarios so that every verdict can repeat it."""

from pydantic import Field

from gpuyard.scenarios.documents import Model

MAX_GUESSES = 20
LEAST_JOBS, HELD_OUT = 20, 0.4  # in each part of the log; the second part's usual share of the jobs


class Calibration(Model):
    """`trusted` says whether the scenario reproduced the log's held-out waits, and `warning` what
    it could not explain. `guesses` are the policies that fit the log about equally well, best
    first. Only `today.yaml` has them, and its `policy` is the first."""

    trusted: bool
    warning: str = ""
    guesses: tuple[str, ...] = Field(default=(), max_length=MAX_GUESSES)

    @property
    def caveat(self) -> str | None:
        """The sentence that every verdict from this scenario must carry, if it needs one."""
        if self.trusted:  # it may still be wrong about jobs of some sizes
            return self.warning or None
        return self.warning or "This scenario does not reproduce the waits that its log recorded."
