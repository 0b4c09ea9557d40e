import pandas as pd
import pytest
from support.cli import assert_rejected

from gdrl_jax.cli import main


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("run rna.csv --view dna --out other", "no view 'dna'"),
        ("run rna.csv --view protein --out protein.csv", "protein.csv exists"),
    ],
)
def test_predict_rejects_invalid_input(study_directory, capsys, arguments, expected_message):
    assert_rejected(f"predict {arguments}", expected_message, study_directory, capsys)


def test_predict_imputes_absent_column(study_directory, tmp_path, capsys):
    rna = pd.read_csv("rna.csv", index_col="id")
    rna.drop(columns="rna2").to_csv(tmp_path / "rna.csv")
    output_path = tmp_path / "imputed.csv"
    assert (
        main(["predict", "run", f"{tmp_path}/rna.csv", "--view=rna", f"--out={output_path}"]) == 0
    )
    assert "('rna2')" in capsys.readouterr().out
    imputed = pd.read_csv(output_path, index_col="id")
    assert imputed["rna2"].corr(rna["rna2"]) > 0.9
