"""Frame scores to sound event bounding boxes, and the tuning of that step."""
