import contextlib

import pytest
from support.cli import make_small_study, write_study

from gdrl_jax.cli import main


@pytest.fixture(scope="session")
def fitted_study_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("study")
    write_study(directory, *make_small_study())
    with contextlib.chdir(directory):
        assert main(["fit", "rna.csv", "protein.csv", "--out=run", "--quiet"]) == 0
    return directory


@pytest.fixture
def study_directory(fitted_study_directory, monkeypatch):
    """The working directory: rna.csv, protein.csv, labels.csv and a linear fit in run/."""
    monkeypatch.chdir(fitted_study_directory)
    return fitted_study_directory
