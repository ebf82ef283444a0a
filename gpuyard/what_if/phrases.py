"""Parts of sentences that the verdicts of `compare` and `sweep` share."""

from gpuyard.eval.statistics import MIN_SAMPLES
from gpuyard.reports import verdict
from gpuyard.reports.wording import count, listed, ratio
from gpuyard.what_if.judgement import HARMS, VOLUMES, Judgement

# The cost, spelled out, since "costs less" would be read as money.
LOSSES = "waste, waiting and unmet budgets"
HARM_PHRASES = {
    "stopped_for_good": "kills {jobs} for good",
    "rejected": "can never run {jobs}",
    "gave_up": "has {jobs} give up waiting",
}
VERDICTS = {
    "wins": "better",
    "loses": "worse",
    "ties": "within the noise",
    "depends": "depends on a guess",
    "harms": "does harm",
    "fails_gates": "fails a gate",
    "no_winner": "cannot tell",
}
ONE_LOG = (
    "This is what would have happened to the jobs of one log. To see how much it varies from week "
    "to week, import the log with `--window 7d`."
)
IDLE_NOT_COUNTED = (
    "Supply or demand differs, so idle GPUs count neither way, and there is no gate on occupancy "
    "or work done."
)


def cases(judged: Judgement) -> list[Judgement]:
    """Under each guess at today's policy, or else the only one."""
    return judged["guesses"] or [judged]


def not_counted(judged: Judgement) -> tuple[str, ...]:
    return () if judged["same_demand"] and judged["same_supply"] else VOLUMES


def losses(judged: Judgement, than: str) -> str:
    """As in "from 14% less to 2% more waste, waiting and unmet budgets than A"."""
    costs = [case["cost"] for case in cases(judged)]
    size = verdict.between(min(costs), max(costs))
    joint = "than" if size.endswith(("less", "more")) else "as"
    return f"{'from ' * (' to ' in size)}{size} {LOSSES} {joint} {than}"


def harm(judged: list[Judgement]) -> str:
    """The worst of each kind of harm, as in "kills 162 more jobs for good"."""
    phrases = []
    for key in HARMS:
        amounts = [each["harm"].get(key, 0) for each in judged]
        if most := max(amounts):
            bound = "up to " * (count(min(amounts)) != count(most))
            jobs = f"{bound}{count(most)} more job{'s' * (count(most) != '1')}"
            phrases.append(HARM_PHRASES[key].format(jobs=jobs))
    return listed(phrases)


def noise(judged: Judgement) -> str | None:
    if judged["samples"] >= MIN_SAMPLES:
        return f"The 95% interval of the cost is {verdict.between(*judged['cost_interval'])}."
    if not judged["shaken"]:
        return None
    costs = [judged["cost"], *judged["shaken"]["costs"]]
    span = verdict.between(min(costs), max(costs))
    moves = "ranges from" if " to " in span else "stays at"
    return f"With the arrivals shaken by seconds, to show the noise, the cost {moves} {span}."


def gates(judged: Judgement, name: str) -> str:
    failing = [case for case in cases(judged) if case["failed_gates"]]
    if not failing:
        return f"{name} passes every gate."
    if len(failing) == len(cases(judged)):
        return f"{name} {verdict.missed_gates(failing[0])}."
    return f"If today's policy is {failing[0]['a']}, {name} {verdict.missed_gates(failing[0])}."


def cost_cell(judged: Judgement) -> str:
    """A cost that lost jobs have lowered is no gain, so it is not shown as one."""
    return "not counted" if judged["harm"] and judged["cost"] < 1 else ratio(judged["cost"])


def signed(text: str, change: float) -> str:
    """`text` shows the size of `change`."""
    return text if not text.strip("0. spoint%") else f"{'+' if change > 0 else '-'}{text}"
