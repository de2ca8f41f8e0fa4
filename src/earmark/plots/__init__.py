"""Curves, spectrograms and boxes."""
