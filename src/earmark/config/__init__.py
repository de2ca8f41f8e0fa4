"""A model's description, free of torch."""
