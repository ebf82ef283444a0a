"""What the baselines share: how one is declared and found, and the loops that play them."""
