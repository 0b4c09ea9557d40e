"""Score `gdrl fit`, at its defaults and as a subprocess, on cases with known factors.

    python benchmarks/recovery.py REFEREE views --seeds 100 101 102 103
    python benchmarks/recovery.py REFEREE table --cases volatile domains

REFEREE is a data generation and scoring script outside the package. `make CASE DIR --seed N` writes
`DIR/views/*.csv`, and `DIR/domain.csv` if there are domains. `score DIR factors.csv` ends its
output with the mean R2, or the MCC for a single view, and exits with 0 if the structure is exact.
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from command import run_gdrl, run_python

_BENCHMARK_DIRECTORY = Path(__file__).resolve().parent
_MANY_ROWS = " --rows 20000"


class Case(NamedTuple):
    """The arguments of the referee's `make`, and those of `gdrl fit`."""

    make_arguments: str
    fit_options: str = ""


SUITES = {
    "views": {
        name + suffix: Case(name + options)
        for suffix, options in [("", ""), ("-wide", " --width 200 --noise 0.3")]
        for name in ("concat", "split", "fusion", "pbg3", "five")
    },
    "mild": {f"{name}-1": Case(name + _MANY_ROWS) for name in ("concat", "fusion", "pbg3")},
    "few": {
        f"{name}-{row_count}": Case(f"{name} --width 200 --noise 0.3 --rows {row_count}")
        for row_count in (500, 1000)
        for name in ("concat", "split", "pbg3")
    },
    "curved": {
        **{
            f"{name}-{gain}": Case(f"{name} --gain {gain}{_MANY_ROWS}")
            for gain in (2, 3)
            for name in ("concat", "split")
        },
        "shapes": Case("shapes"),
    },
    "table": {
        "volatile": Case("volatile"),
        "volatile-18": Case("volatile --factors 18"),
        **{f"eq49-{n}": Case(f"eq49 --factors {n}", f"--factors {n}") for n in (3, 8, 12, 18)},
        "domains": Case("domains", "--domain domain.csv"),
        "domains-untold": Case("domains"),
    },
}


def measure_case(referee: Path, case: Case, seed: int, use_published: bool) -> dict[str, Any]:
    """Return whether one fit's structure is exact, its score and time, and each block's score."""
    generator, *options = case.make_arguments.split()
    with tempfile.TemporaryDirectory() as directory:
        if generator == "shapes":
            run_python(directory, _BENCHMARK_DIRECTORY / "shapes.py", seed)
        else:
            run_python(directory, "-B", referee, "make", generator, ".", *options, "--seed", seed)
        paths = Path(directory).glob("views/*")
        start_time = time.perf_counter()
        if use_published:
            run_python(directory, _BENCHMARK_DIRECTORY / "published.py", *paths)
        else:
            run_gdrl(directory, "fit", *paths, *case.fit_options.split(), "--out", "run", "--quiet")
        seconds = time.perf_counter() - start_time
        scoring = run_python(directory, "-B", referee, "score", ".", "run/factors.csv", check=False)
    *block_lines, last_line = map(str.split, scoring.stdout.splitlines())
    return {
        "exact": scoring.returncode == 0,
        "score": float(last_line[-1]),
        "seconds": round(seconds, 1),
        "blocks": ", ".join(f"{line[0]}={line[-3]} at {line[-1]}" for line in block_lines),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("referee", type=Path)
    parser.add_argument("suite", nargs="?", choices=SUITES, default="views")
    parser.add_argument("--seeds", type=int, nargs="+", default=[100, 101])
    parser.add_argument("--cases", nargs="+", help="by default, all cases of the suite")
    parser.add_argument("--published", action="store_true", help="AE+CLUB with the true structure")
    args = parser.parse_args()
    cases = {name: case for suite in SUITES.values() for name, case in suite.items()}
    results = []
    for seed in args.seeds:
        for name in args.cases or SUITES[args.suite]:
            scores = measure_case(args.referee.resolve(), cases[name], seed, args.published)
            results.append({"case": name, "seed": seed} | scores)
            print(name, seed, *scores.values(), flush=True)
    aggregations = {
        "exact": ["count", "sum"],
        "score": ["mean", "std", "min"],
        "seconds": ["median", "max"],
    }
    print(pd.DataFrame(results).groupby("case", sort=False).agg(aggregations).round(3))


if __name__ == "__main__":
    main()
