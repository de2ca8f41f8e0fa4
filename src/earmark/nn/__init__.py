"""Front ends and networks."""
