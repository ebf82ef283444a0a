"""What only some clusters have: racks, time slices, sessions, services and dependencies."""
