"""`gdrl fit` on large inputs, each compared with an input of about a tenth of its size."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from timing import Benchmark, Measurement, Row, call_in_subprocess

_TWO_VIEW_STRUCTURE = {"a+b": 5, "a": 3, "b": 4}
_CHUNK_ENTRY_COUNT = 2**23
_NOISE_STD = 0.3
_POISSON_RATE = 0.05  # approximately the fraction of nonzero counts


class DataShape(NamedTuple):
    """The size of a synthetic data set. `column_count` is that of each view."""

    structure: dict[str, int]
    row_count: int
    column_count: int


class ScalingCase(NamedTuple):
    """A large and a small data set, which are written to files with the extension `suffix`."""

    title: str
    large: DataShape
    small: DataShape
    suffix: str
    baseline_name: str = "ours, a tenth"


def _build_structure(view_count: int) -> dict[str, int]:
    """Return a block of all views, one of three views if there are more, and private blocks."""
    names = [chr(ord("a") + index) for index in range(view_count)]
    three_view_block = {"a+b+c": 1} if view_count > 3 else {}
    return {"+".join(names): 2, **three_view_block, **dict.fromkeys(names, 1)}


def _write_view(
    path: Path, factors: np.ndarray, column_count: int, rng: np.random.Generator
) -> int:
    """Write a mildly nonlinear view, as sparse counts for `.h5ad`. Returns its size in memory."""
    row_count, factor_count = factors.shape
    scale = factor_count**0.5
    linear, output = rng.standard_normal((2, factor_count, column_count), np.float32) / scale
    hidden = rng.standard_normal((factor_count, factor_count), np.float32) / scale
    chunks = np.array_split(factors, row_count * column_count // _CHUNK_ENTRY_COUNT + 1)
    means = (chunk @ linear + 0.5 * np.tanh(chunk @ hidden) @ output for chunk in chunks)
    if path.suffix == ".h5ad":
        import anndata
        from scipy import sparse

        count_chunks = (rng.poisson(_POISSON_RATE * np.exp(0.7 * mean)) for mean in means)
        counts = sparse.vstack([sparse.csr_matrix(chunk, dtype="f") for chunk in count_chunks])
        anndata.AnnData(counts).write_h5ad(path)
        return int(counts.data.nbytes + counts.indices.nbytes)
    x = np.vstack(
        [mean + _NOISE_STD * rng.standard_normal(mean.shape, np.float32) for mean in means]
    )
    if path.suffix == ".npy":
        np.save(path, x)
        return x.nbytes
    import pyarrow.csv

    columns = {"id": np.arange(row_count)} | {f"x{k}": column for k, column in enumerate(x.T)}
    pyarrow.csv.write_csv(pyarrow.table(columns), path)
    return 2 * x.nbytes  # text is parsed as float64


def write_case(
    directory: Path, shape: tuple[dict[str, int], int, int], suffix: str, seed: int
) -> int:
    """Write views and their true factors in the referee's layout.

    Args:
        directory: The output directory, which is replaced.
        shape: The fields of a `DataShape`.
        suffix: The extension of the views' files: ".npy", ".csv" or ".h5ad".
        seed: The random seed.

    Returns:
        The size of all views in memory, in bytes.
    """
    structure, row_count, column_count = shape
    rng = np.random.default_rng(seed)
    shutil.rmtree(directory, ignore_errors=True)
    (directory / "views").mkdir(parents=True)
    names = [f"{block}:{k + 1}" for block, dim in structure.items() for k in range(dim)]
    factors = rng.standard_normal((row_count, len(names)), np.float32)
    pd.DataFrame(factors, columns=names).to_csv(directory / "truth.csv", index_label="id")
    views_by_factor = [name.partition(":")[0].split("+") for name in names]
    byte_count = 0
    for view in sorted({view for views in views_by_factor for view in views}):
        mask = [view in views for views in views_by_factor]
        path = directory / f"views/{view}{suffix}"
        byte_count += _write_view(path, factors[:, mask], column_count, rng)
    return byte_count


def _measure_fit(benchmark: Benchmark, shape: DataShape, suffix: str) -> Measurement:
    case_directory = benchmark.directory / "case"
    byte_count = call_in_subprocess(write_case, case_directory, shape, suffix, benchmark.seed)
    measurement = benchmark.add_score(benchmark.time_fit(*case_directory.glob("views/*")))
    return measurement._replace(remark=f"{measurement.remark}; {byte_count / 1e9:.2g} GB of data")


CASES = {
    "long": ScalingCase(
        "1,000,000 rows x 2 x 200",
        DataShape(_TWO_VIEW_STRUCTURE, 10**6, 200),
        DataShape(_TWO_VIEW_STRUCTURE, 10**5, 200),
        ".npy",
    ),
    "long-text": ScalingCase(
        "The same as CSV",
        DataShape(_TWO_VIEW_STRUCTURE, 10**6, 200),
        DataShape(_TWO_VIEW_STRUCTURE, 10**5, 200),
        ".csv",
    ),
    "columns": ScalingCase(
        "300 rows x 2 x 50,000",
        DataShape(_TWO_VIEW_STRUCTURE, 300, 50_000),
        DataShape(_TWO_VIEW_STRUCTURE, 300, 5000),
        ".npy",
    ),
    "one-wide": ScalingCase(
        "300 rows x 100,000",
        DataShape({"a": 8}, 300, 10**5),
        DataShape({"a": 8}, 300, 10**4),
        ".npy",
    ),
    "views": ScalingCase(
        "16 views, 10,000 rows x 50",
        DataShape(_build_structure(16), 10**4, 50),
        DataShape(_build_structure(2), 10**4, 50),
        ".npy",
        baseline_name="ours, 2 views",
    ),
    "sparse": ScalingCase(
        "Sparse, 100,000 x 20,000",
        DataShape({"a": 4}, 10**5, 20_000),
        DataShape({"a": 4}, 10**4, 20_000),
        ".h5ad",
    ),
}


def measure_scaling(benchmark: Benchmark, name: str) -> Iterator[Row]:
    """Time the large and the small fit of `CASES[name]`."""
    case = CASES[name]
    large = _measure_fit(benchmark, case.large, case.suffix)
    small = _measure_fit(benchmark, case.small, case.suffix)
    yield Row(case.title, large, case.baseline_name, small)
