"""Reading and writing of tables, in the format that the file's suffix selects."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from gdrl_jax.data import conversion
from gdrl_jax.data.alignment import check_view_name
from gdrl_jax.data.table import Table
from gdrl_jax.errors import InputError, format_names
from gdrl_jax.io import binary, text
from gdrl_jax.io.compression import is_compressed, open_text, strip_compression_suffix
from gdrl_jax.runtime.threads import map_in_threads

# `map_in_threads` takes an entry count. At this rate it parses at most 1 GB of text at once.
_TEXT_BYTES_PER_ENTRY = 64
_TSV_SUFFIXES = {".tsv", ".tab"}
_PARQUET_SUFFIXES = {".parquet", ".pq"}
_EXCEL_SUFFIXES = {".xlsx", ".xlsm"}
_ANNDATA_SUFFIXES = {".h5ad", ".h5mu"}
_BINARY_SUFFIXES = {".npy", *_PARQUET_SUFFIXES, *_EXCEL_SUFFIXES, *_ANNDATA_SUFFIXES}
# Any suffix that is neither here nor in `_BINARY_SUFFIXES` is read as text.
_UNSUPPORTED_SUFFIXES = {
    *(".xls", ".ods", ".rds", ".rda", ".rdata"),
    *(".mat", ".npz", ".h5", ".pkl", ".feather"),
}


class _ViewArgument(NamedTuple):
    """A command-line argument of the form `[name=]path`."""

    name: str | None
    path: Path


def _get_format_suffix(path: Path) -> str:
    return strip_compression_suffix(path).suffix.lower()


def is_text_table(path: Path) -> bool:
    """Return whether `path` has the suffix of a CSV or TSV file, compressed or not."""
    return _get_format_suffix(path) in {".csv", *_TSV_SUFFIXES}


def add_stem_suffix(path: Path, stem_suffix: str) -> Path:
    """Return a sibling path of the same format: `x.csv.gz` gives `x_<stem_suffix>.csv.gz`."""
    stem = strip_compression_suffix(path).stem
    return path.with_name(f"{stem}_{stem_suffix}{path.name[len(stem) :]}")


def _check_input_format(path: Path) -> None:
    suffix = _get_format_suffix(path)
    if suffix in _UNSUPPORTED_SUFFIXES:
        raise InputError(
            f"{path} has an unsupported format. Save it as CSV, TSV, Parquet, .xlsx, .npy, .h5ad "
            "or .h5mu."
        )
    if suffix in _BINARY_SUFFIXES and is_compressed(path):
        raise InputError(f"{path} is compressed, which only a text file may be. Decompress it.")


def _read_array_as_frame(path: Path, as_text: bool) -> pd.DataFrame:
    array = binary.read_array(path)
    allowed_ranks = (1, 2) if as_text else (2,)
    if array.ndim not in allowed_ranks:
        raise InputError(f"{path} has shape {array.shape}. It needs a row for each sample.")
    frame = pd.DataFrame(array, copy=False)
    frame.attrs["source_name"] = str(path)
    return frame


def read_table(path: Path, as_text: bool = False, sheet: str = "labels") -> pd.DataFrame:
    """Read one table of any supported format. For an AnnData or MuData file, that is its `obs`.

    Args:
        path: The file.
        as_text: Whether to read the values as text, as for category names. A `.npy` file keeps its
            dtype, and may then have one axis.
        sheet: The sheet to prefer, if the file is a workbook.

    Returns:
        The values, indexed by text ids, or by row numbers for a `.npy` file.
        `attrs["source_name"]` names the file for messages.
    """
    _check_input_format(path)
    suffix = _get_format_suffix(path)
    if suffix in _PARQUET_SUFFIXES:
        return binary.read_parquet(path, as_text)
    if suffix in _EXCEL_SUFFIXES:
        return binary.read_workbook(path, sheet, as_text)
    if suffix in _ANNDATA_SUFFIXES:
        return binary.read_observations(path, as_text)
    if suffix == ".npy":
        return _read_array_as_frame(path, as_text)
    with open_text(path) as file:
        return text.parse_table(str(path), file, as_text)


def _parse_view_argument(argument: str) -> _ViewArgument:
    name, equals_sign, file = argument.partition("=")
    # The "=" may belong to the path: to an existing file, or to a name below a directory.
    if not equals_sign or Path(argument).is_file() or Path(name).name != name:
        return _ViewArgument(None, Path(argument).expanduser())
    check_view_name(name)
    return _ViewArgument(name, Path(file).expanduser())


def _read_view_file(argument: _ViewArgument) -> dict[str, Table | pd.DataFrame]:
    """Read the views of one file. Only a MuData file has more than one."""
    name, path = argument
    _check_input_format(path)
    suffix = _get_format_suffix(path)
    view = name or strip_compression_suffix(path).stem
    if suffix in _ANNDATA_SUFFIXES:
        modalities = binary.read_modalities(path, name)
        return {name or modality or view: table for modality, table in modalities.items()}
    if suffix == ".npy":
        return {view: conversion.build_table(str(path), binary.read_array(path))}
    return {view: read_table(path, sheet=view)}


def _read_view_files(arguments: list[_ViewArgument]) -> list[dict[str, Table | pd.DataFrame]]:
    """Read the files, in parallel if all are uncompressed text: the parser uses only one core."""
    paths = [argument.path for argument in arguments]
    if not all(
        is_text_table(path) and not is_compressed(path) and path.is_file() for path in paths
    ):
        return list(map(_read_view_file, arguments))
    max_file_size = max((path.stat().st_size for path in paths), default=0)
    return map_in_threads(_read_view_file, arguments, max_file_size // _TEXT_BYTES_PER_ENTRY + 1)


def read_views(arguments: Sequence[str], transposed: Sequence[str] = ()) -> dict[str, Table]:
    """Read the views that a command line names.

    Args:
        arguments: Each is `path` or `name=path`. Both `rna.csv` and `rna=new_batch.csv` give the
            view `rna`. A MuData file gives a view for each modality.
        transposed: The names of the views whose files have their samples in columns.

    Returns:
        The tables by view name. Their entries are not validated yet.
    """
    tables: dict[str, Table] = {}
    paths: dict[str, Path] = {}
    parsed_arguments = list(map(_parse_view_argument, arguments))
    views_by_file = _read_view_files(parsed_arguments)
    for (_, path), file_views in zip(parsed_arguments, views_by_file, strict=True):
        for name, view in file_views.items():
            if name in tables:
                raise InputError(
                    f"{paths[name]} and {path} would both be the view {name!r}. "
                    f"Name one of them, as in other={path}."
                )
            tables[name] = conversion.convert_to_table(name, view)
            paths[name] = path
    if unknown := [name for name in transposed if name not in tables]:
        raise InputError(
            f"--transposed names {format_names(unknown)}, but the views are "
            f"{format_names(tables, 20)}."
        )
    return {
        name: table.transpose() if name in transposed else table for name, table in tables.items()
    }


def check_output_format(path: Path) -> None:
    """Raise an `InputError` if `write_table` cannot write the format that `path`'s suffix names."""
    suffix = _get_format_suffix(path)
    if suffix in _PARQUET_SUFFIXES and not is_compressed(path):
        binary.import_optional_module(path, "pyarrow", "parquet")
    elif suffix in _BINARY_SUFFIXES | _UNSUPPORTED_SUFFIXES:
        raise InputError(f"Cannot write {path} in that format. Name it .csv, .tsv or .parquet.")


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write `frame` with its index as the column `id`, as Parquet, TSV or CSV by `path`'s suffix.

    A MultiIndex keeps its level names. In TSV and CSV, all text goes through `escape_formula`.
    """
    suffix = _get_format_suffix(path)
    index_label: Any = frame.index.names if frame.index.nlevels > 1 else "id"
    if suffix in _PARQUET_SUFFIXES:
        frame.rename_axis(index_label).to_parquet(path, index=True)
        return
    escaped = frame.set_axis(text.escape_formulas(frame.index)).rename(columns=text.escape_formula)
    for column in escaped.select_dtypes(exclude=["number", "bool"]):
        escaped[column] = escaped[column].map(text.escape_formula)
    separator = "\t" if suffix in _TSV_SUFFIXES else ","
    escaped.to_csv(path, sep=separator, index_label=index_label, lineterminator="\n")
