"""The page on which people check detections by eye and ear."""

MEGABYTES = 20.0
"""About how much audio a page carries, unless another size is asked for."""
