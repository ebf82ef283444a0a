"""What an agent is shown: the candidates and their features."""
