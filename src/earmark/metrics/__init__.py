"""Exact metrics from one threshold sweep."""
