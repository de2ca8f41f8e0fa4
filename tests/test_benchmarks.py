"""The benchmarks leave no door out. Nothing is timed here."""

import earmark
from benchmarks.jobs import JOBS
from earmark.cli import COMMANDS


def test_every_command_has_a_job():
    assert {job.shell.split()[0] for job in JOBS if job.shell} == set(COMMANDS)


def test_every_public_function_and_class_has_a_job():
    errors = {"EarmarkError", "BadAudio"}
    results = {"Event", "Evaluation", "ReviewServer", "Tuned"}  # timed in the jobs of the verbs that make them
    assert {job.verb.partition(".")[0] for job in JOBS} == set(earmark.__all__) - errors - results
