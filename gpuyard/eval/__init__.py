"""Running policies, comparing them, and reporting the result."""
