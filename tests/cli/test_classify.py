import pandas as pd
from support import ROOT

from gdrl_jax.cli import main


def test_classify_writes_top_identities(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(ROOT / "tests/format3")
    output_path = tmp_path / "labels.csv"
    assert main(["classify", "raw", "features.csv", "--top=1", f"--out={output_path}"]) == 0
    assert "Wrote the identities of 8 rows" in capsys.readouterr().out
    labels = pd.read_csv(output_path, index_col="id")
    expected_probabilities = pd.read_csv("raw.csv", index_col="id")
    assert list(labels) == ["identity", "probability"]
    assert list(labels["identity"]) == list(expected_probabilities.idxmax(axis=1))
