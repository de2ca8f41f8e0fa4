"""Start-up: whole processes, with kernels compiled and for the very first time."""

from contextlib import chdir
from tempfile import TemporaryDirectory

from benchmarks import inputs
from benchmarks.timing import print_table, python

DATA = "--audio audio --labels labels.tsv"
COMMANDS = {
    "`python -c pass`": "-c pass",
    '`python -c "import torch"`': "-c __import__('torch')",
    "`earmark --help`": "-m earmark --help",
    "`earmark detect`, a clip of 10 s": "-m earmark detect audio/000000.wav",
    "`earmark evaluate`, 20 clips": "-m earmark evaluate scores.npz --truth truth.tsv",
    "`earmark tune`, 20 clips": "-m earmark tune scores.npz --truth truth.tsv",
    "`earmark train`, 2 steps": f"-m earmark train {DATA} --set training.steps=2 -o model --overwrite",
}


def run(options):
    with TemporaryDirectory() as folder, chdir(folder):
        inputs.files(20, 10)
        inputs.scored(20, 250, 10)
        commands = {title: command.split() for title, command in COMMANDS.items() if options.only in title}
        rounds = [[python(*command).seconds for command in commands.values()] for _ in range(5)]
        print_table(("Process", "Best of 5 (s)", "The very first time (s)"), map(_row, commands.items(), *rounds))


def _row(named, *times):
    title, command = named
    with TemporaryDirectory() as cache:
        first = f"{python(*command, NUMBA_CACHE_DIR=cache).seconds:.1f}" if "," in title else ""
    return title, f"{min(times):.2f}", first
