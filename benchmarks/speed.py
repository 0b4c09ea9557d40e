"""Time this package and its peers as subprocesses on the same data, and print a Markdown table.

    pip install ".[peers]"
    python benchmarks/speed.py REFEREE DATA [--works club wide-5000 ...]

REFEREE is as for `recovery.py`, and DATA as for `real.py`. The ratio is the baseline's time divided
by this package's.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import comparisons
import features
import scale
from timing import Benchmark, Measurement, Row

WORKLOADS: dict[str, Callable[[Benchmark], Iterator[Row]]] = {
    "club": comparisons.compare_club,
    **{f"wide-{n}": partial(comparisons.compare_wide_views, row_count=n) for n in (5000, 100_000)},
    **{name: partial(comparisons.compare_real_data, dataset=name) for name in ("mfeat", "cll")},
    "eq49": comparisons.compare_eq49,
    "person": comparisons.compare_person_identification,
    "transform": features.time_transform,
    **{name: partial(scale.measure_scaling, name=name) for name in scale.CASES},
    "commands": features.time_commands,
    "configs": features.time_configs,
}
_HEADER = "Work", "Seconds", "GB", "Quality", "Against", "Seconds", "GB", "Quality", "Ratio"


def _format_measurement(measurement: Measurement | None) -> list[str]:
    """Return the time, memory and quality columns."""
    if measurement is None:
        return [""] * 3
    seconds, gigabytes, finished, quality, remark = measurement
    prefix = "" if finished else "over "
    decimal_count = 1 if seconds > 3 else 2
    return [
        f"{prefix}{seconds:.{decimal_count}f}",
        f"{gigabytes:.2f}" if gigabytes else "",
        "" if quality is None else f"{quality:.3f} {remark}".strip(),
    ]


def _format_row(row: Row) -> list[str]:
    ratio = ""
    if row.baseline is not None:
        prefix = "" if row.baseline.finished else "over "
        ratio = f"{prefix}{row.baseline.seconds / row.measurement.seconds:.2f}"
    return [
        row.workload,
        *_format_measurement(row.measurement),
        row.baseline_name,
        *_format_measurement(row.baseline),
        ratio,
    ]


def _print_table_row(columns: Sequence[str]) -> None:
    print("|", " | ".join(columns), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("referee", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--works", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--seed", type=int, default=100)
    args = parser.parse_args()
    referee, data_directory = args.referee.resolve(), args.data.resolve()
    _print_table_row(_HEADER)
    _print_table_row(["---"] * len(_HEADER))
    for name in args.works:
        with tempfile.TemporaryDirectory() as directory:
            benchmark = Benchmark(Path(directory), referee, data_directory, args.seed)
            for row in WORKLOADS[name](benchmark):
                _print_table_row(_format_row(row))


if __name__ == "__main__":
    main()
