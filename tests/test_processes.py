"""Process setup and exit. `training/test_devices.py` runs two real processes."""

import os
import socket
from unittest import mock

import jax
import pytest
from support import run_python

from gdrl_jax import InputError, processes


@pytest.fixture
def initialize(monkeypatch):
    """A mock of `jax.distributed.initialize`, in an environment with no coordinator."""
    monkeypatch.delenv("JAX_COORDINATOR_ADDRESS", raising=False)
    monkeypatch.delenv("JAX_COORDINATOR_BIND_ADDRESS", raising=False)
    monkeypatch.setenv("GDRL_PROCESSES", "2")
    monkeypatch.setenv("GDRL_PROCESS", "1")
    with mock.patch.object(jax.distributed, "initialize", autospec=True) as function:
        yield function


def test_join_does_nothing_without_coordinator(initialize):
    processes.join()
    initialize.assert_not_called()
    assert not processes.is_distributed()
    assert processes.writes()


@pytest.mark.parametrize("bind_address", [None, "127.0.0.2:29500"])
def test_join_binds_to_coordinator_address_by_default(initialize, monkeypatch, bind_address):
    address = "127.0.0.1:29500"
    monkeypatch.setenv("JAX_COORDINATOR_ADDRESS", address)
    if bind_address:
        monkeypatch.setenv("JAX_COORDINATOR_BIND_ADDRESS", bind_address)
    processes.join()
    initialize.assert_called_once_with(
        address, num_processes=2, process_id=1, coordinator_bind_address=bind_address or address
    )


def test_join_rejects_non_integer_process_count(initialize, monkeypatch):
    monkeypatch.setenv("JAX_COORDINATOR_ADDRESS", "127.0.0.1:29500")
    monkeypatch.setenv("GDRL_PROCESSES", "two")
    with pytest.raises(InputError, match=r"'two'.*GDRL_PROCESSES"):
        processes.join()


def test_fit_command_rejects_coordinator_without_process_count(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        env = {"JAX_COORDINATOR_ADDRESS": f"127.0.0.1:{server.getsockname()[1]}"}
        result = run_python("-m", "gdrl_jax", "fit", "a.csv", "--out=run", cwd=tmp_path, env=env)
    assert result.returncode == 2
    assert "GDRL_PROCESSES" in result.stderr


@pytest.mark.parametrize(
    ("status", "is_distributed", "skips_shutdown"),
    [(0, True, False), (2, False, False), (2, True, True)],
)
def test_exit_process_skips_shutdown_only_after_distributed_failure(
    monkeypatch, status, is_distributed, skips_shutdown
):
    monkeypatch.setattr(processes, "is_distributed", lambda: is_distributed)
    with mock.patch.object(os, "_exit") as exit_immediately, pytest.raises(SystemExit) as raised:
        processes.exit_process(status)
    assert raised.value.code == status
    assert exit_immediately.call_args_list == ([mock.call(status)] if skips_shutdown else [])
