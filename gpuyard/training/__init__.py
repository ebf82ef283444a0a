"""Learners, and what they share: curricula, rollouts, validation, checkpoints and logs."""
