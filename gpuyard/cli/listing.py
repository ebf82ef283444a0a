"""`gpuyard list`."""

from gpuyard.cli.display import say


def command() -> None:
    """List the built-in scenarios, the policies with a name, and the log formats."""
    from gpuyard.policies import policy_names
    from gpuyard.scenarios import descriptions, tracks
    from gpuyard.traces.formats import FORMATS

    described, names = descriptions(), tracks()
    sections = {
        "Scenarios": {name: described[name] for name in names["generated"]},
        "Scenarios from real logs (downloaded on first use)": {
            name: described[name] for name in names["real-logs"]
        },
        "Policies": policy_names(),
        "Log formats": FORMATS,
    }
    for title, items in sections.items():
        say(title)
        for name, description in items.items():
            say(f"  {name:19}{description}")
