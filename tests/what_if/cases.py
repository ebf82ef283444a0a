"""Small what-ifs whose answers are known."""

from tests.building import funded, scenario, unallocated

# One host. Shortest first serves these far sooner than arrival order does.
CONVOY = [
    funded(8, "1h", team="first", estimate="1h"),
    funded(8, "10h", team="long", estimate="10h", submit="1m"),
    *(funded(8, "10m", team="short", estimate="10m", submit=f"{2 + n}m") for n in range(20)),
]
# With preemption, b starts at once by evicting a's job, which has barely begun.
EVICTION = [
    unallocated(8, "3h", team="a"),
    funded(8, "1h", team="b", submit="1m"),
]


def batch_cluster(jobs, policy="fifo", **more):
    return scenario(jobs, preemption=False, policy=policy, **more)


def crowd(count=12):
    """Jobs of an hour that each take a host, and arrive every ten minutes."""
    return [funded(8, "1h", team="ab"[n % 2], submit=600 * n) for n in range(count)]
