"""A file for each learning algorithm, and the parts that they share."""
