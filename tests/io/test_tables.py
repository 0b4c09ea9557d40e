from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.data import REFERENCE_CSV, REFERENCE_FRAME, read_numeric_tables, write_file

from gdrl_jax import InputError
from gdrl_jax.io import tables


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "npy", "h5ad", "h5mu", "csv.gz", "rds"])
@pytest.mark.parametrize("content", ["", REFERENCE_CSV], ids=["empty", "csv"])
def test_read_views_rejects_content_that_contradicts_suffix(tmp_path, suffix, content):
    with pytest.raises(InputError, match=f"view.{suffix}"):
        read_numeric_tables(write_file(tmp_path, content, f"view.{suffix}"))


@pytest.mark.parametrize(
    ("name", "message"),
    [("v.csv", "Cannot read"), ("v.npy", "Cannot read"), ("v.npy.gz", "is compressed")],
)
def test_read_views_rejects_unreadable_path(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        read_numeric_tables(tmp_path / name)


@pytest.mark.parametrize("name", ["v.csv", "v.csv.gz", "v.npy", "v.parquet", "v.xlsx"])
def test_read_views_rejects_file_above_memory_limit(tmp_path, monkeypatch, name):
    frame = pd.DataFrame(np.zeros((300, 20), int)).add_prefix("x")
    path = tmp_path / name
    writers = {
        ".npy": lambda path: np.save(path, frame),
        ".parquet": frame.to_parquet,
        ".xlsx": frame.to_excel,
    }
    writers.get(path.suffix, frame.to_csv)(path)
    monkeypatch.setenv("GDRL_MEMORY_GB", "0.00005")
    with pytest.raises(InputError, match=f"{name} is too large.*GDRL_MEMORY_GB"):
        tables.read_views([str(path)])


def test_read_views_names_views_by_stem_or_prefix(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k=1").mkdir()
    for path in ["rna.csv.gz", "new.csv", "k=1/a.b.tsv", "k=1/new.csv"]:
        tables.write_table(REFERENCE_FRAME, Path(path))
    views = read_numeric_tables("rna.csv.gz", "protein=new.csv", "k=1/a.b.tsv")
    assert list(views) == ["a.b", "protein", "rna"]
    with pytest.raises(InputError, match="both be the view 'new'"):
        read_numeric_tables("new.csv", "k=1/new.csv")


def test_read_views_transposes_requested_views(tmp_path):
    path = tmp_path / "v.csv"
    REFERENCE_FRAME.T.to_csv(path)
    table = read_numeric_tables(path, transposed=["v"])["v"]
    np.testing.assert_array_equal(table.values, REFERENCE_FRAME)
    with pytest.raises(InputError, match="names 'w', but the views are 'v'"):
        read_numeric_tables(path, transposed=["w"])


def test_read_table_accepts_vector_only_as_text(tmp_path):
    path = tmp_path / "labels.npy"
    np.save(path, np.array([b"a", b"b"]))
    assert tables.read_table(path, as_text=True)[0].tolist() == ["a", "b"]
    with pytest.raises(InputError, match=r"has shape \(2,\)"):
        tables.read_table(path)


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out.parquet"])
def test_write_table_escapes_formulas_and_round_trips(tmp_path, name):
    ids = ["=1+1", "@a", "+cmd", "-2+3", "-1", "007", 'a,"b"', "'x", "NA"]
    path = tmp_path / name
    tables.check_output_format(path)
    tables.write_table(pd.DataFrame({"=v:1": -0.1}, ids), path)
    restored = tables.read_table(path)
    assert list(restored.index) == ids
    assert (restored["=v:1"] == -0.1).all()
    if name == "out.csv":
        raw_fields = pd.read_csv(path, dtype=str)
        assert list(raw_fields["id"][:5]) == ["'=1+1", "'@a", "'+cmd", "'-2+3", "-1"]
        assert list(raw_fields) == ["id", "'=v:1"]


def test_write_table_escapes_index_levels_and_text_values(tmp_path):
    index = pd.MultiIndex.from_tuples([("rna", "=a")], names=["view", "column"])
    tables.write_table(pd.DataFrame({"label": "@b"}, index), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "view,column,label\nrna,'=a,'@b\n"


@pytest.mark.parametrize("name", ["out.xlsx", "out.rds", "out.parquet.gz"])
def test_check_output_format_rejects_unwritable_format(name):
    with pytest.raises(InputError, match=f"Cannot write {name}"):
        tables.check_output_format(Path(name))


def test_add_stem_suffix_keeps_format_and_compression():
    assert tables.add_stem_suffix(Path("run/a.b.csv.gz"), "sd") == Path("run/a.b_sd.csv.gz")
