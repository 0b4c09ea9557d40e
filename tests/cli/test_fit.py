import pandas as pd
import pytest
from support.cli import assert_rejected
from support.generative import STRUCTURE, draw_linear_views

import gdrl_jax
from gdrl_jax import processes
from gdrl_jax.cli import main


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("rna.csv protein.csv --out run", "run holds a finished result"),
        ("rna.csv absent.csv --out other", "Cannot read absent.csv"),
        ("rna.csv labels.csv --out other", "labels.csv, row 's0', column 'kind'"),
        ("rna.csv protein.csv --out other --factors 3", "apply to a single table"),
        ("rna.csv --out other --factors 13", "too few for 13 factors"),
        ("rna.csv --out other --domain protein.csv", "the id and one column"),
        ("rna.csv protein.csv --out rna.csv/run", "Cannot write rna.csv/run"),
        ("rna.csv protein.csv --out other --structure rna", "Write it as"),
        ("rna.csv protein.csv --out other --groups kind", "with --labels"),
        ("rna.csv --out other --labels labels.csv --groups site", "no column 'site'"),
        ("rna.csv --out other --labels labels.csv --groups kind", "'kind', has only the groups"),
        ("rna.csv protein.csv --out other --treat rna=counts", "is negative"),
        ("rna.csv --out other --likelihood rna=gaussian", "two or more views"),
        ("rna.csv rna=protein.csv --out other", "would both be the view 'rna'"),
        ("rna.csv --transposed rna --labels labels.csv --out other", "match across a header"),
    ],
)
def test_fit_rejects_invalid_input(study_directory, capsys, arguments, expected_message):
    assert_rejected(f"fit {arguments}", expected_message, study_directory, capsys)


def test_fit_overwrite_keeps_file_outside_existing_run(study_directory, tmp_path, capsys):
    (tmp_path / "summary.json").write_text('{"versions": {"gdrl_jax": "0.4.0"}}')
    (tmp_path / "loadings.csv").write_text("user data")
    assert main(["fit", "rna.csv", f"--out={tmp_path}", "--overwrite"]) == 2
    assert "loadings.csv exists and is not part of the existing run" in capsys.readouterr().err
    assert (tmp_path / "loadings.csv").read_text() == "user data"


def test_fit_prints_alignment_notes(study_directory, tmp_path, capsys):
    pd.read_csv("rna.csv", index_col="id")[:100].to_csv(tmp_path / "rna.csv")
    assert main(["fit", f"{tmp_path}/rna.csv", "protein.csv", f"--out={tmp_path}/run"]) == 0
    assert "'rna' lacks 20" in capsys.readouterr().out


def test_fit_writes_nothing_in_secondary_process(study_directory, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(processes, "writes", lambda: False)
    assert main(["fit", "rna.csv", "protein.csv", f"--out={tmp_path / 'run'}"]) == 0
    assert not capsys.readouterr().out and not list(tmp_path.iterdir())


def test_fit_with_likelihood_writes_generative_run(tmp_path, capsys):
    views, _ = draw_linear_views()
    for name, x in views.items():
        x.to_csv(tmp_path / f"{name}.csv")
    paths = [str(tmp_path / f"{name}.csv") for name in views]
    assert main(["fit", *paths, "--likelihood", "a=gaussian", "--out", str(tmp_path / "run")]) == 0
    assert "likelihood" in capsys.readouterr().out
    model = gdrl_jax.load(tmp_path / "run")
    assert model.latent_model.structure == STRUCTURE
    assert model.summary["settings"]["likelihoods"] == {"a": "gaussian"}
