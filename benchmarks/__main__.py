"""Every timing of docs/benchmarks.md, as Markdown tables."""

import argparse
from importlib import import_module
from pathlib import Path

# A child's peak memory starts at its parent's, so the suites that read it come before those that load torch.
SUITES = "doors", "archives", "review", "start", "network", "runtimes", "encoders", "postprocessing"


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=SUITES)
    parser.add_argument("--only", default="", help="the rows whose title holds this text")
    parser.add_argument("--folder", type=Path, help="keeps the generated inputs for later runs")
    parser.add_argument("--device", default="auto", help="of the network's rows")
    parser.add_argument(
        "--scores",
        nargs=3,
        type=Path,
        metavar=("SCORES", "TRUTH", "DURATIONS"),
        help="a real network's, for the postprocessing rows; by default they are generated",
    )
    options = parser.parse_args()
    for name in options.suites:
        print(f"\n## {name}", flush=True)
        import_module(f"benchmarks.{name}").run(options)


main()
