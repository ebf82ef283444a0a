"""`gpuyard list`."""

from gpuyard.cli.display import say


def command() -> None:
    """List the built-in scenarios, the policies with a name, and the log formats."""
    from gpuyard.policies import policy_names
    from gpuyard.scenarios import builtin_names, load_scenario
    from gpuyard.traces.formats import FORMATS

    sections = {
        "Scenarios": {name: load_scenario(name).spec.description for name in builtin_names()},
        "Policies": policy_names(),
        "Log formats": FORMATS,
    }
    for title, items in sections.items():
        say(title)
        for name, description in items.items():
            say(f"  {name:19}{description}")
