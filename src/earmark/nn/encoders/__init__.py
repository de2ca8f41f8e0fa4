"""Pretrained networks that turn 10 s of audio into a sequence of vectors, each with its own front end."""
