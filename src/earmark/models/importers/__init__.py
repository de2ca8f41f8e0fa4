"""Other people's checkpoints, as Earmark's networks."""
