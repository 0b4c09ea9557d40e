import sys

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support.data import (
    REFERENCE_FRAME,
    REFERENCE_IDS,
    assert_reads_as_reference,
    read_numeric_tables,
)

from gdrl_jax import InputError
from gdrl_jax.io import tables


@pytest.mark.parametrize(
    ("suffix", "module", "extra"),
    [
        ("xlsx", "python_calamine", "excel"),
        ("parquet", "pyarrow.parquet", "parquet"),
        ("h5mu", "anndata.io", "anndata"),
    ],
)
def test_import_optional_module_names_install_command(monkeypatch, suffix, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf'pip install "\.\[{extra}\]"'):
        read_numeric_tables(f"view.{suffix}")


@pytest.mark.parametrize(
    "frame",
    [
        REFERENCE_FRAME,
        REFERENCE_FRAME.reset_index(),
        REFERENCE_FRAME.assign(id=REFERENCE_IDS).set_axis([9, 3, 5, 1]),
    ],
)
def test_read_parquet_finds_ids_in_index_or_column(tmp_path, frame):
    frame.to_parquet(tmp_path / "v.parquet")
    assert_reads_as_reference(tmp_path / "v.parquet")


@pytest.mark.parametrize(("values", "index"), [([0.5, 0.1, 0.9], range(3)), ([4, 5, 6], [9, 3, 5])])
def test_read_parquet_keeps_integer_index_without_id_column(tmp_path, values, index):
    pd.DataFrame({"x": values}, index).to_parquet(tmp_path / "v.parquet")
    frame = tables.read_table(tmp_path / "v.parquet")
    assert frame["x"].to_dict() == dict(zip(map(str, index), values, strict=True))


def test_read_parquet_rejects_missing_id(tmp_path):
    pd.DataFrame({"x": [1, 2]}, ["a", ""]).to_parquet(tmp_path / "v.parquet")
    with pytest.raises(InputError, match="row 2 has no id"):
        tables.read_table(tmp_path / "v.parquet")


def test_numeric_ids_match_across_formats(tmp_path):
    frame = pd.DataFrame({"x": [0.5, 0.25, 2]}, pd.Index([7, 100000, 3], name="id"))
    frame.to_csv(tmp_path / "a.csv")
    frame.to_excel(tmp_path / "b.xlsx")
    frame.to_parquet(tmp_path / "c.parquet")
    frame.reset_index().astype(float).to_parquet(tmp_path / "d.parquet")
    views = read_numeric_tables(*tmp_path.iterdir())
    assert {tuple(table.ids) for table in views.values()} == {("7", "100000", "3")}


def test_read_workbook_selects_only_or_named_sheet(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame(["Read me"]).to_excel(writer, sheet_name="notes", header=False, index=False)
        REFERENCE_FRAME.to_excel(writer, sheet_name="RNA", startrow=3, startcol=1)
        writer.sheets["RNA"]["B1"] = "Serum levels"
    assert_reads_as_reference(path)
    with pd.ExcelWriter(path, mode="a") as writer:
        pd.DataFrame({"kind": ["007", "7"]}, ["a", "b"]).to_excel(writer, sheet_name="Labels")
    with pytest.raises(InputError, match=r"sheets 'RNA', 'Labels'.*RNA="):
        read_numeric_tables(path)
    assert_reads_as_reference(f"rna={path}")
    assert list(tables.read_table(path, as_text=True)["kind"]) == ["007", "7"]
    with pytest.raises(InputError, match="is empty"):
        tables.read_table(path, sheet="notes")


def test_read_array_has_no_names_and_rejects_objects(tmp_path):
    np.save(tmp_path / "a.npy", REFERENCE_FRAME.to_numpy())
    np.save(tmp_path / "b.npy", REFERENCE_FRAME.to_numpy(object))
    table = read_numeric_tables(tmp_path / "a.npy")["a"]
    np.testing.assert_array_equal(table.values, REFERENCE_FRAME)
    assert table.ids is None
    with pytest.raises(InputError, match=r"b.npy.*Python objects"):
        read_numeric_tables(tmp_path / "b.npy")


def build_anndata(x):
    obs = pd.DataFrame({"dose": [1.0, 2.0, 1.0, 2.0]}, REFERENCE_IDS)
    return anndata.AnnData(x, obs, pd.DataFrame(index=REFERENCE_FRAME.columns))


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
def test_h5ad_gives_x_as_view_and_obs_as_labels(tmp_path, convert):
    path = tmp_path / "v.h5ad"
    build_anndata(convert(REFERENCE_FRAME.to_numpy())).write_h5ad(path)
    assert_reads_as_reference(path)
    assert tables.read_table(path, as_text=True)["dose"].tolist() == ["1", "2", "1", "2"]


def test_h5ad_accepts_record_arrays_of_old_anndata(tmp_path):
    path = tmp_path / "v.h5ad"
    with h5py.File(path, "w") as file:
        file["X"] = np.eye(2)
        file["obs"] = np.array([("a",), ("b",)], [("index", "S1")])
        file["var"] = np.array([("x",), ("y",)], [("index", "S1")])
    table = read_numeric_tables(path)["v"]
    assert (list(table.ids), table.columns) == (["a", "b"], ("x", "y"))
    np.testing.assert_array_equal(table.values, np.eye(2))


def test_h5ad_without_x_is_rejected(tmp_path):
    build_anndata(None).write_h5ad(tmp_path / "v.h5ad")
    with pytest.raises(InputError, match="has no X"):
        read_numeric_tables(tmp_path / "v.h5ad")


def test_h5mu_gives_modalities_as_views(tmp_path):
    path = tmp_path / "cells.h5mu"
    with h5py.File(path, "w") as file:
        anndata.io.write_elem(file, "obs", pd.DataFrame({"site": 3}, REFERENCE_IDS))
        for modality in ("protein", "rna"):
            data = build_anndata(REFERENCE_FRAME.to_numpy())
            anndata.io.write_elem(file.require_group("mod"), modality, data)
    assert list(read_numeric_tables(path)) == ["protein", "rna"]
    assert_reads_as_reference(f"rna={path}")
    assert list(tables.read_table(path)) == ["site", "protein:dose", "rna:dose"]
    with pytest.raises(InputError, match="no modality 'dna', only 'protein', 'rna'"):
        read_numeric_tables(f"dna={path}")
