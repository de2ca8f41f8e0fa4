"""Frame scores to sound event bounding boxes, and the tuning of that step."""

SAFE_METHOD, RICH_METHOD = "peaks", "auto"
"""Unless a method is named, tuning takes the first, or the second where that is clearly better on held-out folds."""
UNTUNED_METHOD = "csebb"
"""What makes boxes without tuned settings."""
