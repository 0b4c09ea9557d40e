import pytest
from support.cli import assert_rejected

from gdrl_jax.cli import main


@pytest.fixture(autouse=True)
def graph_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "edges.csv").write_text("cause,effect\nu,a\nu,b\n")
    (tmp_path / "typo.csv").write_text("cause,effect\nu,a\nU.,b\n")


def test_reduce_applies_dims_and_noise(tmp_path, capsys):
    arguments = "edges.csv --observed a --observed b --dims u=3 --noise --out graphs.svg"
    assert main(["reduce", *arguments.split()]) == 0
    output = capsys.readouterr().out
    assert "a+b=3,a=1,b=1" in output and output.endswith("graphs.svg\n")
    assert "<svg" in (tmp_path / "graphs.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("typo.csv --observed a", "both 'u' and 'U.'"),
        ("edges.csv --observed a --out graphs.jpg", "--out must end with .png, .svg or .pdf"),
    ],
)
def test_reduce_rejects_invalid_input(tmp_path, capsys, arguments, expected_message):
    assert_rejected(f"reduce {arguments}", expected_message, tmp_path, capsys)


@pytest.mark.parametrize(
    "text",
    [
        "cause,effect\nNA,a\nNA,007\nu,a\n",
        '\ufeff"","To","From"\r\n1,a,NA\r\n,,\r\n2, 007 ,NA\r\n\r\n3,a,u\r\n4,a,u\r\n',
    ],
)
def test_reduce_prints_structure_and_refuses_to_overwrite_figure(
    text, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "g.csv").write_text(text, "utf-8")
    command = ["reduce", "g.csv", "--observed", "a", "007", "--dims", "NA=2", "--out", "g.svg"]
    assert main(command) == 0
    assert "Structure: 007+a=2,a=1\n" in capsys.readouterr().out
    assert "<svg" in (tmp_path / "g.svg").read_text()
    assert main(command) == 2 and "--overwrite" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("u,a\nv,a\n", [], "header cause,effect"),
        ("cause,effect\nu,a\nv\n", [], "'v' lacks an end"),
        ("cause,effect\n", [], "no row"),
        ("cause,effect\nu,road\nRoad,a\n", [], "both 'road' and 'Road'"),
        ("cause,effect\nu,a\n", ["--out", "g.csv"], ".png"),
        ("cause,effect\nu,a\n", ["--dims", "u=1", "u=2"], "repeats the node 'u'"),
    ],
)
def test_reduce_rejects_invalid_edge_file(text, flags, message, tmp_path, capsys):
    (tmp_path / "g.csv").write_text(text)
    assert main(["reduce", str(tmp_path / "g.csv"), "--observed", "a", *flags]) == 2
    assert message in capsys.readouterr().err


def test_reduce_normalizes_unicode_node_names(tmp_path, capsys):
    (tmp_path / "g.csv").write_text("cause,effect\nu,\u00e9\nv,e\u0301\n", "utf-8")
    assert main(["reduce", str(tmp_path / "g.csv"), "--observed", "e\u0301"]) == 0
    assert "Structure: \u00e9=2\n" in capsys.readouterr().out
