"""Delimited text, including the layout detection of `csv_layout` and the parsing of `numbers`."""

import bz2
import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.data import (
    GERMAN_CSV,
    REFERENCE_CSV,
    assert_reads_as_reference,
    read_numeric_tables,
    write_file,
)

from gdrl_jax import InputError
from gdrl_jax.io import tables, text


def reorder_columns(content, order):
    rows = [line.split(",") for line in content.splitlines()]
    return "\n".join(",".join(row[index] for index in order) for row in rows)


REFERENCE_VARIANTS = {
    "clean.csv": REFERENCE_CSV,
    "windows.csv": "\ufeff" + REFERENCE_CSV.replace("\n", "\r\n"),
    "old-mac.csv": REFERENCE_CSV.replace("\n", "\r"),
    "empty-rows.csv": "\n" + REFERENCE_CSV.replace("\nNA", "\n\n,,,\nNA") + ",,,\n",
    "empty-last-column.csv": REFERENCE_CSV.replace("\n", ",\n"),
    "rows-end-in-comma.csv": REFERENCE_CSV.replace("\n", ",\n").replace(",\n", "\n", 1),
    "empty-first-column.csv": "".join(f",{line}\n" for line in REFERENCE_CSV.splitlines()),
    "quoted.csv": REFERENCE_CSV.replace("id", '""').replace("007", '"007"'),
    "spaced.csv": REFERENCE_CSV.replace(",", ", ").replace("007", "007 "),
    "title.csv": "Serum levels\n" + REFERENCE_CSV,
    "padded-title.csv": "Serum levels,,,\nExported,2020-01-01,,\n,,,\n" + REFERENCE_CSV,
    "comment.csv": "# a, b, c, d, e, f\n" + REFERENCE_CSV,
    "footer.csv": REFERENCE_CSV + "Total,9.25,12,1257.75\n\nSource: our own study\n",
    "german.csv": GERMAN_CSV,
    "german-title.csv": "sep=;\nSerum, all sites, raw\n" + GERMAN_CSV,
    "german-thousands.csv": GERMAN_CSV.replace("1250,25", "1.250,25"),
    "german-from-r.csv": GERMAN_CSV.replace("id;", ""),
    "title-above-r.csv": "Serum, all sites, raw\n" + REFERENCE_CSV.replace("id,", ""),
    "semicolons.csv": REFERENCE_CSV.replace(",", ";"),
    "thousands.csv": REFERENCE_CSV.replace("1250.25", '"1,250.25"'),
    "quoted-decimal-commas.csv": '"' + GERMAN_CSV.replace(";", '","').replace("\n", '"\n"')[:-1],
    "minus-sign.csv": REFERENCE_CSV.replace("-", "\N{MINUS SIGN}"),
    "id-last.csv": reorder_columns(REFERENCE_CSV, [3, 1, 2, 0]),
    "sample-last.csv": reorder_columns(REFERENCE_CSV.replace("id", "Sample"), [2, 3, 1, 0]),
    "tabs.tsv": REFERENCE_CSV.replace(",", "\t"),
    "tabs.txt": GERMAN_CSV.replace(";", "\t"),
    "from-r.tsv": REFERENCE_CSV.replace("id,", "").replace(",", "\t"),
    "from-r.txt": REFERENCE_CSV.replace("id,", "").replace(",\n", ",NA\n").replace(",", " "),
    "tabs.tsv.gz": gzip.compress(REFERENCE_CSV.replace(",", "\t").encode()),
    "german.csv.bz2": bz2.compress(GERMAN_CSV.encode()),
} | {
    f"missing-{index}.csv": REFERENCE_CSV.replace("-4,", f"-4,{token}")
    for index, token in enumerate(["NA", "na", "N/A", "#N/A", "NaN", "NULL", "None", ".", "-", " "])
}


@pytest.mark.parametrize("name", REFERENCE_VARIANTS)
def test_parse_table_accepts_export_variants(tmp_path, name):
    assert_reads_as_reference(write_file(tmp_path, REFERENCE_VARIANTS[name], name))


@given(
    separator=st.sampled_from(",;\t"),
    has_decimal_comma=st.booleans(),
    title=st.sampled_from(["", "Title\n", "One, two; three\n\n"]),
    has_id_header=st.booleans(),
    line_ending=st.sampled_from(["\n", "\r\n"]),
    shape=st.tuples(st.integers(3, 130), st.integers(2, 5)),
)
def test_parse_table_accepts_any_dialect_combination(
    tmp_path_factory, separator, has_decimal_comma, title, has_id_header, line_ending, shape
):
    values = np.random.default_rng(0).normal(size=shape).round(4)
    expected = pd.DataFrame(values).add_prefix("gene ").add_prefix("s", axis=0)
    content = expected.to_csv(
        sep=separator,
        decimal="," if has_decimal_comma else ".",
        index_label="id" if has_id_header else False,
        lineterminator=line_ending,
    )
    actual = tables.read_table(write_file(tmp_path_factory.mktemp("dialect"), title + content))
    pd.testing.assert_frame_equal(actual, expected, check_names=False)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("id;x\na;1,250\nb;2,500\n", [1.25, 2.5]),
        ("id;x\na;1.250\nb;0.500\n", [1.25, 0.5]),
        ("id;x\na;1.250\nb;0,5\n", [1250, 0.5]),
        ('id,x\na,"1,250"\nb,2\n', [1250, 2]),
        (
            "id;x\n" + "".join(f"s{index};1\n" for index in range(150)) + "z;2,5\n",
            [1] * 150 + [2.5],
        ),
        ("id,x\nP1;P2,1\nP3;P4,2\n", [1, 2]),
        ("patient,sample\n1,7\n2,5\n", [7, 5]),
        ("time,x\n0.5,1\n1.5,2\n", [1, 2]),
        ("id,x\na,TRUE\nb,\nc,false\n", [1, np.nan, 0]),
        ("id,x\na,1\nb,2\nc,4\ntotal,5\n", [1, 2, 4, 5]),
    ],
)
def test_parse_table_resolves_ambiguous_values(tmp_path, content, expected):
    table = read_numeric_tables(write_file(tmp_path, content))["view"]
    np.testing.assert_array_equal(table.values[:, 0], expected)


def test_parse_table_treats_repeated_marks_as_thousands(tmp_path):
    path = write_file(tmp_path, "id\tx\na\t1.000.000\nb\t1.250\n")
    assert tables.read_table(path)["x"].tolist() == [1_000_000, 1250]


@pytest.mark.parametrize(
    "template", ["id,kind\n{}", "Sites\nid,kind\n{}", "kind\n{}", "Sites,\n,kind\n{}"]
)
def test_parse_table_finds_header_above_text_values(tmp_path, template):
    path = write_file(tmp_path, template.format("a,None\nb,-\nc,None\nd,007\ne,low\n"))
    expected = {"a": "None", "b": "-", "c": "None", "d": "007", "e": "low"}
    for as_text in (True, False):
        assert tables.read_table(path, as_text)["kind"].to_dict() == expected


def test_parse_table_reports_dropped_footer(tmp_path):
    frame = tables.read_table(write_file(tmp_path, REFERENCE_VARIANTS["footer.csv"]))
    assert frame.attrs["notes"] == (
        "lines of text below the table that are ignored: 1",
        "its last row holds totals, and is ignored",
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n,,\n", "is empty"),
        ("id,x\n", "no row"),
        ("id,,,\n,1,,\n,,2,\n,,,3\n", "row 1 below the header has no id"),
        ("id\na\nb\n", "single field"),
        ("id,x\na,1\nb,1,2\nc,3\n", "column 3 has no name"),
        (
            "Title\nid,x\n" + "".join(f"s{index},1\n" for index in range(200)) + "z,1,2\n",
            "line 203",
        ),
        ("id,x\na,1,5\nb,2,5\n", "column 3 has no name"),
        ("id,x\na,1\n,2\n", "row 2 below the header has no id"),
        ("id,x,x\na,1,2\n", "repeats the column name 'x'"),
        ("id,x\na,1\na,2\n", "repeats the id 'a'"),
        ("id;x\na;1,5\nb;high\n", "row 'b', column 'x': 'high' is not a number"),
        ("id,x\na,1_2\nb,1_3\n", "'1_2' is not a number.*move it to the labels"),
        ("id\tx\na\t1,250\nb\t2,500\n", "'1,250' is not a number"),
        ("id,x\na,1\nb,-Inf\n", "row 'b', column 'x' is infinite"),
        ("a,0.5,0.25\nb,0.1,0.75\nc,0.9,0.1\n", "starts with a row of values"),
        ("x,y\n0.5,1\n0.1,2\n0.9,3\n", "a column of measurements, 'x'"),
        ('id,x\na,"1\nb,2\n', "quote"),
        (REFERENCE_CSV.encode("utf-16"), "not UTF-8"),
    ],
)
def test_parse_table_rejects_invalid_file(tmp_path, content, message):
    with pytest.raises(InputError, match=f"view.csv.*{message}"):
        read_numeric_tables(write_file(tmp_path, content))


@pytest.mark.parametrize("separator", [",", ";"])
def test_parse_table_is_independent_of_chunk_size(tmp_path, monkeypatch, separator):
    rows = [["id", "number", "flag", "grouped", "late missing"]]
    rows += [[f"00{index}", f"{index}.5", "TRUE", "1.234", str(index)] for index in range(4)]
    rows += [["NA", "7", "0.5", "1,234.5", "-"], ["z", "", "false", "2", "9"]]
    lines = ["|".join(f'"{field}"' if "," in field else field for field in row) for row in rows]
    mark_translation = str.maketrans(".,", ",.") if separator == ";" else {}
    content = "\n".join(lines).translate(mark_translation).replace("|", separator)
    path = write_file(tmp_path, content)
    expected = tables.read_table(path)
    monkeypatch.setattr(text, "_CHUNK_ENTRY_COUNT", 1)
    monkeypatch.setattr(text, "_MIN_CHUNK_ROW_COUNT", 2)
    pd.testing.assert_frame_equal(tables.read_table(path), expected, check_dtype=False)
    assert expected["grouped"].tolist() == [1.234] * 4 + [1234.5, 2]
    assert expected.index[4] == "NA"


def test_parse_table_samples_fewer_lines_of_wide_file(tmp_path, monkeypatch):
    lines = ["id;x", *(f"s{index};1.250" for index in range(20)), "z;0,5"]
    path = write_file(tmp_path, "\n".join(lines))
    assert tables.read_table(path)["x"].iloc[0] == 1250
    # The last line, which determines the decimal mark, is then outside the sample.
    monkeypatch.setattr(text, "_MAX_LAYOUT_CHARACTER_COUNT", 1)
    assert float(tables.read_table(path)["x"].iloc[0]) == 1.25


def test_read_edges_selects_columns_by_name(tmp_path):
    path = write_file(tmp_path, "To,weight,From\na,1,NA\n,,\nb ,2,007\n")
    assert text.read_edges(path) == [("NA", "a"), ("007", "b")]


@pytest.mark.parametrize(
    ("content", "message"),
    [("u,a\nv,a\n", "header cause,effect"), ("cause,effect\nu,a\nv\n", "'v' lacks an endpoint")],
)
def test_read_edges_rejects_invalid_file(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        text.read_edges(write_file(tmp_path, content))
