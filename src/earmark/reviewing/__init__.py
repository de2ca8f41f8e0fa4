"""The page on which people label recordings and correct detections: served, or as one file."""

MEGABYTES = 20.0
"""About how much audio a page carries, unless another size is asked for."""
