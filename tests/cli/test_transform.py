import pandas as pd
import pytest
from support import ROOT
from support.cli import assert_rejected

from gdrl_jax.cli import main


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("run rna.csv --out other --domain labels.csv", "fitted without domains"),
        ("run rna.csv --out rna.csv", "rna.csv exists"),
        ("run labels.csv --out other", "no view 'labels'"),
        (". rna.csv --out other", "holds no model"),
        ("run rna.csv --out other.xlsx", "Name it .csv, .tsv or .parquet"),
        ("run rna=protein.csv --out other", "lacks columns that the model needs, 12 of"),
    ],
)
def test_transform_rejects_invalid_input(study_directory, capsys, arguments, expected_message):
    assert_rejected(f"transform {arguments}", expected_message, study_directory, capsys)


def test_transform_reports_extra_and_absent_columns(study_directory, tmp_path, capsys):
    rna = pd.read_csv("rna.csv", index_col="id")
    rna[:50].drop(columns="rna2").assign(remark="ok").to_excel(tmp_path / "batch.xlsx")
    assert main(["transform", "run", f"rna={tmp_path}/batch.xlsx", f"--out={tmp_path}/z.csv"]) == 0
    output = capsys.readouterr().out
    assert "ignored: 1 ('remark')" in output and "count as missing values: 1 ('rna2')" in output


def test_transform_counts_outliers(study_directory, tmp_path, capsys):
    rna = pd.read_csv("rna.csv", index_col="id")[:10]
    rna.iloc[0] += 100
    rna.to_csv(tmp_path / "rna.csv")
    assert main(["transform", "run", f"{tmp_path}/rna.csv", f"--out={tmp_path}/z.csv"]) == 0
    assert "Outlier rows, flagged in its column 'unusual': 1." in capsys.readouterr().out


def test_transform_format_1_writes_no_uncertainty(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT / "tests/format1")
    assert main(["transform", "model", "a.csv", "b.csv", f"--out={tmp_path}/z.csv"]) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["z.csv"]
