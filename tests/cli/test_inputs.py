import json

import numpy as np
import pandas as pd
from support import make_linear_views

from gdrl_jax.cli import main
from gdrl_jax.cli.inputs import read_labels
from gdrl_jax.data.alignment import align_views


def test_labels_align_with_arrays_by_row_number(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    views, true_factors = make_linear_views({"a+b": 1}, 60, width=30)
    for name, view in views.items():
        np.save(name, view)
    classes = np.where(true_factors["a+b"][:, 0] > 0, "007", "7")
    pd.DataFrame({"class": classes}).sample(frac=1, random_state=0).to_csv("labels.csv")
    assert main(["fit", "a.npy", "b.npy", "--labels=labels.csv", "--out=run"]) == 0
    assert json.loads((tmp_path / "run/summary.json").read_text())["labels"]["class"]["r2"] > 0.5
    assert main(["predict", "run", "a.npy", "--view=b", "--out=b.csv"]) == 0
    assert list(pd.read_csv("b.csv")["id"]) == list(range(60))
    assert main(["report", "run", "a.npy", "--labels=labels.csv", "--out=report.html"]) == 0
    np.save("mask", classes == "7")
    assert main(["report", "run", "a.npy", "--labels=mask.npy", "--out=mask.html"]) == 0
    assert ">007<" in (tmp_path / "report.html").read_text("utf-8")


def test_array_labels_align_with_tables_by_position(study_directory, tmp_path):
    rna = pd.read_csv("rna.csv", index_col="id")
    np.save(tmp_path / "labels.npy", np.arange(len(rna)))
    labels = read_labels(tmp_path / "labels.npy", align_views({"rna": rna})).labels
    assert labels.iloc[:, 0].to_dict() == {row_id: row for row, row_id in enumerate(rna.index)}
