"""Helper functions for the tests of the `gdrl` command."""

import numpy as np
import pandas as pd

from gdrl_jax.cli import main
from support import SMALL_STRUCTURE, make_linear_views


def make_small_study():
    """Return two views of 12 columns and their true factors, small enough for a linear fit."""
    return make_linear_views(SMALL_STRUCTURE, 120, width=12, noise=0.1)


def write_study(directory, frames, true_factors):
    """Write protein.csv, rna.csv in reverse row order, and labels.csv with `kind` and `batch`."""
    frames["protein"].to_csv(directory / "protein.csv")
    frames["rna"][::-1].to_csv(directory / "rna.csv")
    kind = np.where(true_factors["protein"][:, 0] > 0, "high", "low")
    labels = pd.DataFrame({"kind": kind, "batch": np.arange(len(kind)) // 4}, frames["rna"].index)
    labels.to_csv(directory / "labels.csv")


def assert_rejected(command, expected_message, directory, capsys):
    """Assert that `command` exits with status 2 and one line, and keeps `directory` intact."""

    def read_contents():
        return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}

    contents = read_contents()
    capsys.readouterr()
    assert main(command.split()) == 2
    message = capsys.readouterr().err
    assert expected_message in message and message.count("\n") == 1
    assert read_contents() == contents
