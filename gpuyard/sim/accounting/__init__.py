"""Usage, ranks, owed time, and the work that a job has done."""
