"""PyTorch networks. They need the `train` extra."""
