"""Parts of sentences that the verdicts of `compare` and `sweep` share."""

from collections.abc import Iterator

from gpuyard.eval.results import Judgement, Question
from gpuyard.eval.teams import worst_hit_first
from gpuyard.reports import teams, verdict
from gpuyard.reports.wording import ratio
from gpuyard.what_if.judgement import VOLUMES
from gpuyard.what_if.results import Overall, Played

VERDICTS = {
    "wins": "better",
    "loses": "worse",
    "ties": "within the noise",
    "depends": "depends on a guess",
    "harms": "does harm",
    "fails_gates": "fails a gate",
    "no_winner": "cannot tell",
}


def not_counted(judged: Overall) -> tuple[str, ...]:
    return () if judged.same_demand and judged.same_supply else VOLUMES


def losses(judged: Overall, question: Question, other: str) -> str:
    """As in "from 14% less to 2% more waste, waiting and unmet budgets than A"."""
    costs = [case.cost for case in judged.cases]
    size = verdict.between(min(costs), max(costs))
    said = "from " * (" to " in size) + verdict.than(size, other, verdict.counted(question))
    return said + (
        f", over {len(costs)} guesses at today's policy" if costs[1:] else verdict.interval(judged)
    )


def fault(judged: Overall) -> str:
    """To follow the name of a side that is faulty."""
    if judged.verdict == "harms":
        return f"does harm: it {verdict.harm(*judged.cases)}"
    failing = [guess for guess in judged.guesses if guess.failed_gates]
    if len(failing) in (0, len(judged.guesses)):
        return verdict.missed_gates(judged)
    return f"{verdict.missed_gates(failing[0])}, if today's policy is {failing[0].a}"


def effects(judged: Overall, a: Played, b: Played, asked: list[str]) -> Iterator[str]:
    yield from verdict.changes(judged, a.metrics, b.metrics, asked, not_counted(judged))
    yield from teams.sentences(worst_hit_first(a.teams, b.teams))


def notes(*judged: Overall) -> Iterator[str]:
    if guesses := judged[0].guesses:
        yield f"Figures that are no range are for the guess that fits best, {guesses[0].a}."
    if any(map(not_counted, judged)):
        yield "Supply or demand differs, so idle GPUs and the work done count neither way."


def cost_cell(judged: Judgement) -> str:
    """A cost that lost jobs have lowered is no gain, so it is not shown as one."""
    return "not counted" if judged.harm and judged.cost < 1 else ratio(judged.cost)
