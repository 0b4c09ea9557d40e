import gzip
import lzma
import zipfile

import pytest
from support.data import REFERENCE_CSV, assert_reads_as_reference, write_file

from gdrl_jax import InputError
from gdrl_jax.io import tables
from gdrl_jax.io.compression import open_text


def test_open_text_reads_only_zip_member(tmp_path):
    path = tmp_path / "v.csv.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("v.csv", REFERENCE_CSV)
        archive.writestr("__MACOSX/._v.csv", "")
    assert_reads_as_reference(path)


def test_open_text_rejects_several_zip_members(tmp_path):
    path = tmp_path / "v.csv.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.csv", REFERENCE_CSV)
        archive.writestr("b.csv", REFERENCE_CSV)
    with pytest.raises(InputError, match="holds 2 files"):
        tables.read_table(path)


@pytest.mark.parametrize(("suffix", "compress"), [("gz", gzip.compress), ("xz", lzma.compress)])
def test_open_text_rejects_truncated_file(tmp_path, suffix, compress):
    path = write_file(tmp_path, compress(REFERENCE_CSV.encode())[:-20], f"v.csv.{suffix}")
    with pytest.raises(InputError, match="damaged or truncated"):
        tables.read_table(path)


def test_open_text_rewinds_after_counting_entries(tmp_path, monkeypatch):
    # The file's size in bytes exceeds this limit of 50 entries, so its delimiters are counted.
    monkeypatch.setenv("GDRL_MEMORY_GB", "2e-6")
    with open_text(write_file(tmp_path, REFERENCE_CSV)) as file:
        assert file.read() == REFERENCE_CSV
