"""Search and cross-validation, written once for all methods."""
