from unittest import mock

import pytest
from support import run_python

from gdrl_jax.cli import as_process, entry_point, guarded, main
from gdrl_jax.errors import DivergedError, InputError, TerminatedError


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("fit a.csv --ot run", "no option --ot. Try --out."),
        ("fit a.csv --out run --lables=x.csv", "no option --lables. Try --labels."),
        ("fit a.csv --out run --seed one", "invalid int value: 'one'"),
        ("fit a.csv", "required: --out"),
        ("fit -- --a.csv", "required: --out"),
        ("fti a.csv", "invalid choice: 'fti'"),
        ("fit a.csv --out run --treat counts", "expected VIEW=KIND"),
        ("reduce edges.csv --observed a --dims u=two", "expected NODE=N"),
    ],
)
def test_main_reports_usage_error_in_one_line(capsys, command, expected_message):
    with pytest.raises(SystemExit, match="2"):
        main(command.split())
    message = capsys.readouterr().err
    assert expected_message in message and message.count("\n") == 1


@pytest.mark.parametrize("command", entry_point.COMMANDS, ids=lambda command: command.name)
def test_help_examples_parse(command):
    parser = entry_point._build_parser()
    for example in command.examples:
        assert parser.parse_args([command.name, *example.split()]).action is command.action


def test_help_imports_no_numerical_library():
    process = run_python("-X", "importtime", "-m", "gdrl_jax", "fit", "--help")
    assert "gdrl fit rna.csv" in process.stdout and "numpy" not in process.stderr


def test_usage_error_imports_no_numerical_library():
    process = run_python("-X", "importtime", "-m", "gdrl_jax", "fit", "--ot")
    assert process.returncode == 2 and "numpy" not in process.stderr


@pytest.mark.parametrize(
    ("error", "expected_status", "expected_message"),
    [
        (InputError("invalid seed"), 2, "error: invalid seed"),
        (DivergedError("infinite loss"), 1, "error: infinite loss"),
        (MemoryError(), 2, "not enough memory"),
        (KeyboardInterrupt(), 130, "Run the same command to resume"),
        (TerminatedError(), 143, "Run the same command to resume"),
    ],
)
def test_guarded_maps_error_to_exit_status(capsys, error, expected_status, expected_message):
    assert guarded(mock.Mock(side_effect=error)) == expected_status
    message = capsys.readouterr().err
    assert expected_message in message and message.count("\n") == 1


def test_as_process_prints_traceback_of_unexpected_error(monkeypatch, capsys):
    monkeypatch.setattr(entry_point, "gc", mock.Mock())  # leaves this process's collector as it is
    with pytest.raises(SystemExit, match="1"):
        as_process(mock.Mock(side_effect=RuntimeError("peer process died")))
    message = capsys.readouterr().err
    assert "Traceback" in message and "RuntimeError: peer process died" in message
