import pandas as pd
from support.cli import assert_rejected

from gdrl_jax.cli import main


def test_report_rejects_existing_output(study_directory, capsys):
    command = "report run rna.csv --out run/report.html"
    assert_rejected(command, "report.html exists", study_directory, capsys)


def test_report_uses_given_rows_and_labels(study_directory, tmp_path, capsys):
    pd.read_csv("rna.csv", index_col="id")[:100].to_csv(tmp_path / "rna.csv")
    output_path = tmp_path / "report.html"
    inputs = ["protein.csv", f"{tmp_path}/rna.csv", "--labels=labels.csv"]
    assert main(["report", "run", *inputs, f"--out={output_path}"]) == 0
    assert "'rna' lacks 20" in capsys.readouterr().out
    assert "kind is associated with the factor protein:1" in output_path.read_text("utf-8")
