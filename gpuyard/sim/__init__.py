"""The compiled engine: the rules, the accounts, placement, candidates and features."""
