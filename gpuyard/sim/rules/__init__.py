"""What may happen to a job or a host: placement, eviction, holds, outages and the legal moves."""
