"""Readers of NumPy, Parquet, Excel, AnnData and MuData files.

The libraries for all but NumPy are optional extras, and are imported on first use.
"""

import csv
import io
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from gdrl_jax.data import conversion, limits
from gdrl_jax.data.table import Table
from gdrl_jax.errors import InputError, format_names
from gdrl_jax.io import text
from gdrl_jax.io.csv_layout import find_id_column

_ID_SAMPLE_ROW_COUNT = 100  # the rows from which the id column of a Parquet file is detected
_XML_BYTES_PER_ENTRY = 30
_WORKBOOK_MEMORY_FACTOR = 8  # relative to text, because each entry is first a Python object


def import_optional_module(path: Path, module: str, extra: str) -> ModuleType:
    """Import `module`, or raise an `InputError` that says which `extra` to install for `path`."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"{path} needs the package {module.partition('.')[0]}. In the clone of gdrl_jax, run: "
            f'pip install ".[{extra}]"'
        ) from error


@contextmanager
def _convert_read_errors(
    path: Path, format_description: str, hint: str = "Save it again"
) -> Iterator[None]:
    """Convert any exception in the `with` block to an `InputError` that names `path`."""
    try:
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the libraries' exception types have no narrower common base
        is_empty = path.stat().st_size == 0
        problem = "is empty" if is_empty else f"is damaged, or is not {format_description}"
        raise InputError(f"{path} {problem}. {hint}.") from error


def read_array(path: Path) -> np.ndarray:
    """Read a `.npy` file. Object arrays are rejected, because unpickling them could run code."""
    hint = "Save numbers or text, as in np.save(path, labels.astype(str))"
    with _convert_read_errors(path, "an array without Python objects", hint):
        entry_count = np.lib.format.open_memmap(path, "r").size
        limits.check_entry_count(str(path), entry_count, limits.LOAD_BYTES_PER_ENTRY)
        array = np.load(path, allow_pickle=False)
    return np.strings.decode(array, errors="backslashreplace") if array.dtype.kind == "S" else array


def _convert_to_text(values: pd.Index | pd.Series) -> pd.Series:
    """Format `values` as a text file would, so that the id 7.0 matches the id 7 of such a file."""
    series = pd.Series(values)
    if series.dtype.kind == "f" and (series.dropna() % 1 == 0).all():
        series = series.astype("Int64")
    return series.astype(str).str.strip()


def _normalize_frame(frame: pd.DataFrame, source_name: str, as_text: bool) -> pd.DataFrame:
    """Give `frame` the form that `text.parse_table` returns: text ids and a source name."""
    ids = pd.Index(_convert_to_text(frame.index.to_flat_index()), name="id")
    is_unnamed = ids.isna() | (ids == "")
    if is_unnamed.any():
        raise InputError(f"{source_name}: row {is_unnamed.argmax() + 1} has no id. Add one.")
    if as_text:
        frame = frame.apply(_convert_to_text)
    frame = frame.set_axis(ids)
    frame.attrs = {"source_name": source_name}
    return frame


def _set_id_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Replace an unnamed integer index with the id column, if `frame` has one."""
    head = frame.head(_ID_SAMPLE_ROW_COUNT)
    id_column = find_id_column(
        list(map(str, frame)), lambda index: list(_convert_to_text(head.iloc[:, index]).fillna(""))
    )
    if id_column is None:
        return frame
    # Integers that were saved as the index are the ids, unless there is a column of text ids.
    has_default_index = isinstance(frame.index, pd.RangeIndex)
    if has_default_index or frame.dtypes.iloc[id_column].kind == "O":
        return frame.set_index(frame.columns[id_column])
    return frame


def read_parquet(path: Path, as_text: bool) -> pd.DataFrame:
    """Read a Parquet file, with its values converted to text if `as_text`.

    The ids are the saved index, else an id column as in a text file, else the row numbers.
    """
    parquet = import_optional_module(path, "pyarrow.parquet", "parquet")
    with _convert_read_errors(path, "a Parquet file"):
        metadata = parquet.read_metadata(path)
        limits.check_entry_count(str(path), metadata.num_rows * metadata.num_columns)
        frame = pd.read_parquet(path)
    if frame.size and frame.index.names == [None] and frame.index.dtype.kind in "iu":
        frame = _set_id_index(frame)
    return _normalize_frame(frame, str(path), as_text)


def _check_workbook_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        xml_size = sum(member.file_size for member in archive.infolist())
    limits.check_entry_count(str(path), _WORKBOOK_MEMORY_FACTOR * xml_size // _XML_BYTES_PER_ENTRY)


def _select_sheet(path: Path, workbook: Any, candidate_names: list[str]) -> Any:
    """Return the only one of these sheets that holds a table."""
    sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in candidate_names]
    table_sheets = [sheet for sheet in sheets if min(sheet.height, sheet.width) > 1]
    if not table_sheets:
        raise InputError(f"{path} is empty. It needs a header, and rows below it.")
    if len(table_sheets) > 1:
        names = [sheet.name for sheet in table_sheets]
        raise InputError(
            f"{path} has tables on the sheets {format_names(names, 20)}. Choose one as a view, as "
            f"in {names[0]}={path}. Labels and domains are read from sheets of those names."
        )
    return table_sheets[0]


def _restore_integer(value: object) -> object:
    """Excel stores every number as a float, but the id 7 must not be written as 7.0."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return int(value)
    return value


def _convert_sheet_to_csv(sheet: Any) -> io.StringIO:
    buffer = io.StringIO()
    rows = sheet.to_python(skip_empty_area=False)
    csv.writer(buffer, lineterminator="\n").writerows(map(_restore_integer, row) for row in rows)
    buffer.seek(0)
    return buffer


def read_workbook(path: Path, sheet_name: str, as_text: bool) -> pd.DataFrame:
    """Read one sheet of an Excel workbook, with the rules of `text.parse_table`.

    Args:
        path: The workbook.
        sheet_name: The sheet to read, ignoring case. If there is none of that name, the only
            visible sheet that holds a table is read.
        as_text: Whether to keep the values as text.
    """
    calamine = import_optional_module(path, "python_calamine", "excel")
    with _convert_read_errors(path, "an Excel workbook without a password"):
        _check_workbook_size(path)
        workbook = calamine.CalamineWorkbook.from_path(path)
        visible_names = [
            metadata.name
            for metadata in workbook.sheets_metadata
            if metadata.visible == calamine.SheetVisibleEnum.Visible
        ]
        matching_names = [
            name for name in workbook.sheet_names if name.casefold() == sheet_name.casefold()
        ]
        sheet = _select_sheet(path, workbook, matching_names or visible_names)
        csv_file = _convert_sheet_to_csv(sheet)
    source_name = f"{path}, sheet {sheet.name!r}" if len(workbook.sheet_names) > 1 else str(path)
    return text.parse_table(source_name, csv_file, as_text, separator=",")


@contextmanager
def _open_annotated(path: Path) -> Iterator[tuple[Any, Callable[[Any], Any]]]:
    """Yield the HDF5 file and anndata's `read_elem`, so that unused, large layers stay unread."""
    anndata_io = import_optional_module(path, "anndata.io", "anndata")
    h5py = import_optional_module(path, "h5py", "anndata")
    hint = "Save it again with a recent anndata"
    with (
        _convert_read_errors(path, "an AnnData or MuData file", hint),
        warnings.catch_warnings(action="ignore"),  # anndata warns of old formats, but reads them
        h5py.File(path, "r") as file,
    ):
        yield file, anndata_io.read_elem


def _convert_annotations(annotations: pd.DataFrame | np.ndarray) -> pd.DataFrame:
    """Before anndata 0.7, `obs` and `var` were record arrays with the names as the first field."""
    if isinstance(annotations, pd.DataFrame):
        return annotations
    frame = pd.DataFrame(annotations)
    return frame.set_index(pd.Index(frame.pop(frame.columns[0]), dtype=str))  # decodes bytes


def _read_modality(source_name: str, group: Any, read_element: Callable[[Any], Any]) -> Table:
    x = group.get("X")
    if x is None or x.attrs.get("encoding-type") == "null":
        raise InputError(f"{source_name} has no X. Assign the layer to analyze to X.")
    entry_count = x.size if hasattr(x, "size") else x["data"].size  # a sparse X is an HDF5 group
    limits.check_entry_count(source_name, entry_count, 2 * limits.LOAD_BYTES_PER_ENTRY)
    ids = _convert_annotations(read_element(group["obs"])).index
    columns = _convert_annotations(read_element(group["var"])).index
    return conversion.build_table(source_name, read_element(x), pd.Index(ids, dtype=str), columns)


def read_modalities(path: Path, modality: str | None = None) -> dict[str, Table]:
    """Read the matrices `X` of a `.h5mu` or `.h5ad` file.

    Args:
        path: The file.
        modality: The only modality to read, if the file has several.

    Returns:
        The tables by modality name. The one table of a `.h5ad` file has the name "".
    """
    tables = {}
    with _open_annotated(path) as (file, read_element):
        groups = dict(file["mod"]) if "mod" in file else {"": file}
        if modality and len(groups) > 1:
            if modality not in groups:
                raise InputError(
                    f"{path} has no modality {modality!r}, only {format_names(groups, 20)}."
                )
            groups = {modality: groups[modality]}
        for name, group in groups.items():
            source_name = f"{path}, modality {name!r}" if name else str(path)
            tables[name] = _read_modality(source_name, group, read_element)
    return tables


def read_observations(path: Path, as_text: bool) -> pd.DataFrame:
    """Read the `obs` of a `.h5ad` or `.h5mu` file, converted to text if `as_text`.

    The `obs` columns of each modality are included as `modality:column`.
    """
    with _open_annotated(path) as (file, read_element):
        frame = _convert_annotations(read_element(file["obs"]))
        for name, group in dict(file.get("mod", {})).items():
            modality_frame = _convert_annotations(read_element(group["obs"])).add_prefix(f"{name}:")
            new_columns = modality_frame.columns.difference(frame.columns)
            frame = frame.join(modality_frame[new_columns])
    return _normalize_frame(frame, str(path), as_text)
