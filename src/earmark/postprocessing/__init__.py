"""Frame scores to sound event bounding boxes, and the tuning of that step."""

DEFAULT_METHOD = "auto"
"""What is tuned unless another method is named."""
UNTUNED_METHOD = "csebb"
"""What makes boxes without tuned settings."""
