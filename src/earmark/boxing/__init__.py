"""Frame scores to sound event bounding boxes."""
