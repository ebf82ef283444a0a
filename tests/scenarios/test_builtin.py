"""What the generated built-in scenarios promise."""

import pytest

import gpuyard
from gpuyard.metrics import failed_gates
from gpuyard.scenarios import tracks
from gpuyard.scenarios.seeds import TEST_SEEDS, VALIDATION_SEEDS

HOUR = 3600
AI2 = {
    "wait_p90": (1.3 * HOUR, 2.5 * HOUR),
    "owed_delivered": (0.96, 1),
    "worst_team": (0.87, 0.93),
    "occupancy": (0.97, 1),
    "demand_ratio": (2, 3.5),
}


def means(scenario, policy, seeds):
    loaded = gpuyard.load_scenario(scenario)
    runs = [gpuyard.simulate(loaded, policy, seed=seed) for seed in seeds]
    keys = (*AI2, "wait_max", "work_done", "gave_up")
    return {key: sum(run[key] for run in runs) / len(runs) for key in keys}


@pytest.mark.parametrize("name", ["ai2-busy-256", "ai2-busy-1024"])
def test_fair_share_matches_ai2s_figures(name):
    found = means(name, "fair-share", TEST_SEEDS)
    assert not {
        key: found[key] for key, (low, high) in AI2.items() if not low <= found[key] <= high
    }


def test_every_gate_can_fail_in_the_backlog():
    seeds = VALIDATION_SEEDS[:4]
    reference, quotas = (means("backlog", name, seeds) for name in ("fair-share", "static-quota"))
    assert reference["gave_up"] == 0 and reference["demand_ratio"] > 5
    assert len(failed_gates(quotas, reference, tick=300)) == 6


def test_no_scenario_of_the_leaderboard_rejects_a_job():
    """Its tables have no place to say so."""
    for names in tracks().values():
        for name in names:
            assert gpuyard.simulate(name, "fifo", seed=TEST_SEEDS[0])["rejected"] == 0, name
