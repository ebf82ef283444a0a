"""A user's own policies: those that take a batch, and those whose files share a name."""

import numpy as np
import pytest

import gpuyard
from gpuyard.metrics import measure
from gpuyard.sim.run import Run
from tests.building import funded, generated, scenario


def last_legal(obs, view):
    return np.flatnonzero(obs["action_mask"])[-1]


def test_a_batch_policy_plays_each_run_as_it_would_alone():
    sizes = set()

    @gpuyard.batched
    def together(obs, views):
        sizes.add(len(views))
        assert obs["action_mask"][:, 1:].sum(1).tolist() == [len(v.candidates) for v in views]
        return obs["action_mask"][:, 1:].sum(axis=1)

    brief = gpuyard.load_scenario(generated(horizon="12h"))
    together.play_together(runs := [Run.start(brief, seed) for seed in range(3)])
    alone = [gpuyard.simulate(brief, last_legal, seed=seed) for seed in range(3)]
    assert list(map(measure, runs)) == alone
    assert sizes == {1, 2, 3}
    assert gpuyard.simulate(brief, together) == alone[0]
    assert gpuyard.simulate(brief, lambda obs, view: together(obs, view)) == alone[0]


@pytest.mark.parametrize("wrong", [1, [1, 1], [0.5], None])
def test_a_batch_policy_that_returns_no_actions_is_named(wrong):
    with pytest.raises(gpuyard.InputError, match="not one action for each of 1 runs"):
        gpuyard.simulate(scenario([funded(1)]), gpuyard.batched(lambda obs, views: wrong))


@pytest.mark.parametrize("stem", ["policy", "random"])
def test_files_with_one_name_are_different_policies_and_so_are_their_imports(tmp_path, stem):
    for number, folder in enumerate((tmp_path / "a", tmp_path / "b"), 1):
        (folder / "parts").mkdir(parents=True)
        (folder / "model.py").write_text(f"TENS = {10 * number}")
        (folder / "parts/late.py").write_text(f"HUNDREDS = {100 * number}")
        (folder / f"{stem}.py").write_text(
            "import model\n"
            "def act(obs, view):\n"
            "    from parts import late\n"
            f"    return {number} + model.TENS + late.HUNDREDS\n"
        )
    a, b = (gpuyard.load_policy(f"{tmp_path / folder / stem}.py:act") for folder in "ab")
    assert [policy(None, None) for policy in (a, b, a, b)] == [111, 222, 111, 222]
