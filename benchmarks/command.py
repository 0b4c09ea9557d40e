"""Helpers that run `gdrl` and other Python scripts as subprocesses, through CSV files."""

import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

type Tables = Mapping[str, pd.DataFrame]


def run_python(
    directory: Path | str, *args: object, check: bool = True
) -> subprocess.CompletedProcess[str]:
    """Run Python with `args` in `directory`, and capture its standard output."""
    command = [sys.executable, *map(str, args)]
    return subprocess.run(command, cwd=directory, check=check, stdout=subprocess.PIPE, text=True)


def run_gdrl(directory: Path | str, *args: object) -> None:
    """Run `gdrl` with `args` in `directory`."""
    run_python(directory, "-m", "gdrl_jax", *args)


def read_frame(path: Path) -> pd.DataFrame:
    """Read a CSV file whose first column holds the row ids."""
    return pd.read_csv(path, index_col=0)


def list_view_files(directory: Path) -> list[Path]:
    """Return the sorted CSV files of `directory`, except `labels.csv`."""
    return [path for path in sorted(directory.glob("*.csv")) if path.stem != "labels"]


def read_views(directory: Path) -> dict[str, pd.DataFrame]:
    """Read the files of `list_view_files`, by view name."""
    return {path.stem: read_frame(path) for path in list_view_files(directory)}


def write_views(directory: Path, views: Tables) -> list[Path]:
    """Write a CSV file for each view, and return the paths."""
    directory.mkdir(exist_ok=True)
    for name, view in views.items():
        view.to_csv(directory / f"{name}.csv")
    return [directory / f"{name}.csv" for name in views]


def fit_views(directory: Path, views: Tables, *options: object) -> pd.DataFrame:
    """Run `gdrl fit` with the output directory `directory/run`, and return the factors."""
    paths = write_views(directory / "fitted", views)
    run_gdrl(directory, "fit", *paths, *options, "--out=run", "--overwrite", "--quiet")
    return read_frame(directory / "run/factors.csv")


def apply_model(directory: Path, subcommand: str, views: Tables, *options: object) -> pd.DataFrame:
    """Run `transform` or `predict` with the model of `fit_views`. Returns `directory/out.csv`."""
    paths = write_views(directory / "new", views)
    run_gdrl(directory, subcommand, "run", *paths, *options, "--out=out.csv", "--overwrite")
    return read_frame(directory / "out.csv")
