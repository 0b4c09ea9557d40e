"""Timings of everything except fitting: the other commands, library calls and each config."""

import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from scale import write_case
from timing import ROOT, Benchmark, Measurement, Row, call_in_subprocess

_REPEAT_COUNT = 7
_TRANSFORM_ROW_COUNT = 1000


def _compute_median(timings: list[Measurement]) -> Measurement:
    return timings[0]._replace(seconds=statistics.median(timing.seconds for timing in timings))


def time_transform(benchmark: Benchmark) -> Iterator[Row]:
    """Time `gdrl transform` against importing JAX and Flax.

    Both take about a second, so they alternate several times and the medians are reported.
    """
    view_paths = benchmark.generate_views("concat", "--width", 200, "--noise", 0.3)
    benchmark.time_fit(*view_paths)
    for path in view_paths:
        header, *lines = path.read_text().splitlines(keepends=True)
        path.write_text("".join([header, *lines[:_TRANSFORM_ROW_COUNT]]))
    transform_timings, import_timings = [], []
    for _ in range(_REPEAT_COUNT):
        transform_timings.append(
            benchmark.time_gdrl("transform", "run", *view_paths, "--out=new.csv")
        )
        import_timings.append(benchmark.time_python("-c", "import jax, flax"))
    yield Row(
        f"`gdrl transform`, {_TRANSFORM_ROW_COUNT:,} rows",
        _compute_median(transform_timings),
        "importing JAX and Flax",
        _compute_median(import_timings),
    )


def _time_library_calls(directory: Path) -> dict[str, float]:
    """Return the seconds of each library call, excluding imports."""
    import pandas as pd

    from gdrl_jax import load, metrics, write_report
    from gdrl_jax.io.tables import read_table

    seconds_by_call = {}

    def time_call[T](name: str, function: Callable[[], T]) -> T:
        start_time = time.perf_counter()
        result = function()
        seconds_by_call[name] = time.perf_counter() - start_time
        return result

    model = time_call("load", lambda: load(directory / "run"))
    view_paths = sorted(directory.glob("case/views/*"))
    views = time_call("read", lambda: {path.stem: read_table(path) for path in view_paths})
    estimated_factors = time_call("transform", lambda: model.factors(views)).to_numpy()
    time_call("predict", lambda: model.predict({"a": views["a"]}, "b"))
    time_call("report", lambda: write_report(model, views, directory / "page.html", overwrite=True))
    true_factors = pd.read_csv(directory / "case/truth.csv", index_col=0).to_numpy()
    time_call("score", lambda: float(metrics.equivalence(estimated_factors, true_factors)))
    return seconds_by_call


def time_commands(benchmark: Benchmark) -> Iterator[Row]:
    """Time commands and library calls on a nonlinear model of two CSV views of 200 columns."""
    for row_count in (100_000, 1000):
        case = {"a+b": 5, "a": 3, "b": 4}, row_count, 200
        call_in_subprocess(write_case, benchmark.directory / "case", case, ".csv", benchmark.seed)
        view_paths = sorted(benchmark.directory.glob("case/views/*"))
        if not (benchmark.directory / "run").exists():
            benchmark.time_fit(*view_paths)
        arguments_by_command = {
            "transform": (*view_paths, "--out=new.csv"),
            "predict": (view_paths[0], "--view=b", "--out=new.csv"),
            "report": (*view_paths, "--out=page.html"),
        }
        for command, arguments in arguments_by_command.items():
            timing = benchmark.time_gdrl(command, "run", *arguments)
            yield Row(f"`gdrl {command}`, {row_count:,} rows", timing)
        for name, seconds in call_in_subprocess(_time_library_calls, benchmark.directory).items():
            yield Row(f"Library: {name}, {row_count:,} rows", Measurement(seconds, 0))


def time_configs(benchmark: Benchmark) -> Iterator[Row]:
    """Time each config at its `smoke` size, where imports and compilation dominate."""
    for path in sorted((ROOT / "configs").glob("*.py")):
        yield Row(
            f"`{path.name}`, smoke", benchmark.time_experiment(path.stem, smoke=True, seeds=1)
        )
