"""Frame scores on disk."""
