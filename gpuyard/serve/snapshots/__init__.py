"""A snapshot of a cluster in, a policy's decisions out, by the engine's own rules and features."""

from gpuyard.serve.snapshots.decider import Decider, decide
from gpuyard.serve.snapshots.from_view import take_snapshot

__all__ = ["Decider", "decide", "take_snapshot"]
