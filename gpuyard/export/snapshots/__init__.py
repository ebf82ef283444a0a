"""A snapshot of a cluster in, a policy's decisions out, by the engine's own rules and features."""

from gpuyard.export.snapshots.deciding import Decider, decide
from gpuyard.export.snapshots.taking import take_snapshot

__all__ = ["Decider", "decide", "take_snapshot"]
