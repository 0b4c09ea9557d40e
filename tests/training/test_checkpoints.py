"""Interruption and resumption of `resumable` blocks."""

import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import run_python
from support.training import KEYS, MEAN_METHOD, ROWS, SOURCE, TRAINER, send_signal_after

from gdrl_jax import DivergedError, InputError, resumable
from gdrl_jax.batch import Batch
from gdrl_jax.errors import TerminatedError
from gdrl_jax.io import serialization
from gdrl_jax.training import Trainer, from_rows
from gdrl_jax.training.checkpoints import CHECKPOINT_DIRECTORY, can_resume, check_run_metadata
from gdrl_jax.training.result_cache import run_cached_task

TWO_STEP_CHUNK_TRAINER = Trainer(MEAN_METHOD, steps=202, batch_size=16, chunk=100)


@pytest.fixture(scope="module")
def expected_losses():
    return TRAINER.train(SOURCE, KEYS).losses


def train_resumably(directory, **options):
    with resumable(directory, **options):
        return TRAINER.train(SOURCE, KEYS)


def interrupt_training(directory, **options):
    """Leave a checkpoint at step 100 of 200 in `directory`."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        send_signal_after(patch, 2)
        train_resumably(directory, **options)


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


@pytest.mark.parametrize("entry_count", [1, 3, 101])
def test_resumable_restores_training_and_callback_state_exactly(tmp_path, monkeypatch, entry_count):
    def append_step(steps, state):
        return [*steps, state.step]

    def run_training():
        with resumable(tmp_path / "run"):
            state = TWO_STEP_CHUNK_TRAINER.init(SOURCE, KEYS)
            return TWO_STEP_CHUNK_TRAINER.finish(SOURCE, state, None, append_step, [])

    expected = run_training()
    entry_names = send_signal_after(monkeypatch, entry_count)
    with pytest.raises(KeyboardInterrupt):
        run_training()
    np.testing.assert_equal(run_training(), expected)
    assert len(entry_names) == 101
    assert expected[1] == list(range(2, 203, 2))
    assert [path.name for path in tmp_path.rglob("*")] in ([], ["run"])


@pytest.mark.parametrize("name", ["Study [2024]", "back\\slash", "a*b?{c} 100% é"])
def test_resumable_resumes_and_restarts_under_special_characters(
    tmp_path, capsys, expected_losses, name
):
    directory = tmp_path / name / "run"
    interrupt_training(directory, settings={"seed": 0})
    assert list_names(tmp_path) == [name]
    state = train_resumably(directory, settings={"seed": 0})
    assert "resumed at step 100/200" in capsys.readouterr().err
    np.testing.assert_array_equal(state.losses, expected_losses)

    interrupt_training(directory, settings={"seed": 0})
    state = train_resumably(directory, settings={"seed": 1}, overwrite=True)
    assert "resumed" not in capsys.readouterr().err
    np.testing.assert_array_equal(state.losses, expected_losses)
    assert not list(tmp_path.rglob(CHECKPOINT_DIRECTORY))


def test_completed_task_replaces_its_nested_entries(tmp_path, monkeypatch):
    trained_rates = []

    def train_at_rate(rate):
        trained_rates.append(rate)
        return TRAINER.train(SOURCE, KEYS, {"rate": rate}).losses[:, -1]

    def run_sweep():
        with resumable(tmp_path):
            return [run_cached_task(train_at_rate, rate) for rate in (0.1, 0.2, 0.3)]

    send_signal_after(monkeypatch, 7)
    with pytest.raises(KeyboardInterrupt):
        run_sweep()
    archive = serialization.read_archive(tmp_path / CHECKPOINT_DIRECTORY / "1", "checkpoint")
    assert [name.partition(":")[0] for name, *_ in archive.metadata["entries"]] == ["0", "1/0"]
    assert list(archive.metadata["facts"]) == ["versions", "settings"]
    resumed = run_sweep()
    assert trained_rates == [0.1, 0.2, 0.2, 0.3]
    np.testing.assert_array_equal(resumed, run_sweep())


def test_resumable_rejects_changed_settings_and_keeps_checkpoint(tmp_path, capsys):
    interrupt_training(tmp_path, settings={"rate": 0.1, "seed": 1})
    with pytest.raises(InputError, match=r"settings: rate was 0.1 and is 0.2\. Revert"):
        train_resumably(tmp_path, settings={"rate": 0.2, "seed": 1})
    train_resumably(tmp_path, settings={"seed": 1, "rate": 0.1}, overwrite=True)
    assert "resumed at step 100/200" in capsys.readouterr().err


def test_check_run_metadata_rejects_changed_data(tmp_path):
    with pytest.raises(RuntimeError), resumable(tmp_path):
        check_run_metadata("data", {"checksum": "abc"})
        run_cached_task(int)
        raise RuntimeError
    message = "different data: checksum was 'abc' and is 'def'"
    with pytest.raises(InputError, match=message), resumable(tmp_path):
        check_run_metadata("data", {"checksum": "def"})


@pytest.mark.parametrize("change", ["settings", "rows"])
def test_changed_training_does_not_use_checkpoint(tmp_path, capsys, change):
    interrupt_training(tmp_path)
    source = from_rows(Batch.of({"a": ROWS + (change == "rows")}))
    with resumable(tmp_path, {"new": 1} if change == "settings" else {}, overwrite=True):
        state = TRAINER.train(source, KEYS)
    assert "resumed" not in capsys.readouterr().err
    np.testing.assert_array_equal(state.losses, TRAINER.train(source, KEYS).losses)


def truncate_arrays(checkpoint):
    for path in checkpoint.rglob("d/*"):
        path.write_bytes(b"")


def write_invalid_utf8(checkpoint):
    (checkpoint / "model.json").write_bytes(b"\xff\xfe{")


def remove_entries_key(checkpoint):
    archive = serialization.read_archive(checkpoint, "checkpoint")
    changed = archive._replace(metadata={"facts": archive.metadata["facts"]})
    serialization.write_archive(checkpoint, "checkpoint", changed, overwrite=True)


@pytest.mark.parametrize("corrupt", [truncate_arrays, write_invalid_utf8, remove_entries_key])
def test_undecodable_checkpoint_is_rejected_unless_overwrite(
    tmp_path, capsys, expected_losses, corrupt
):
    directory = tmp_path / "Study [2024]"
    interrupt_training(directory)
    corrupt(directory / CHECKPOINT_DIRECTORY / "1")
    with pytest.raises(InputError, match=r"damaged.*--overwrite"):
        train_resumably(directory)
    assert list_names(directory / CHECKPOINT_DIRECTORY) == ["1"]
    state = train_resumably(directory, overwrite=True)
    assert state.step == 200
    assert "resumed" not in capsys.readouterr().err
    np.testing.assert_array_equal(state.losses, expected_losses)
    assert list_names(directory) == []


def test_checkpoint_is_kept_if_temporary_directory_is_unwritable(tmp_path, monkeypatch):
    interrupt_training(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    with pytest.raises(InputError, match="TMPDIR"):
        train_resumably(tmp_path, overwrite=True)
    assert list_names(tmp_path / CHECKPOINT_DIRECTORY) == ["1"]


def test_incomplete_checkpoint_is_skipped_and_then_deleted(tmp_path, capsys):
    interrupt_training(tmp_path)
    checkpoints = tmp_path / CHECKPOINT_DIRECTORY
    shutil.copytree(checkpoints / "1" / "arrays", checkpoints / "10" / "arrays")
    interrupt_training(tmp_path)
    assert "resumed at step 100/200" in capsys.readouterr().err
    assert list_names(checkpoints) == ["11"]


def test_diverged_run_discards_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setenv("GDRL_CHECKPOINT_SECONDS", "0")
    with pytest.raises(DivergedError), resumable(tmp_path):
        TRAINER.train(SOURCE, KEYS)
        TRAINER.train(SOURCE, KEYS, {"rate": 50.0})
    assert list_names(tmp_path) == []


def test_signal_during_save_is_deferred(tmp_path, monkeypatch):
    write_archive = serialization.write_archive

    def signal_and_write(*args, **kwargs):
        signal.raise_signal(signal.SIGTERM)
        write_archive(*args, **kwargs)

    monkeypatch.setenv("GDRL_CHECKPOINT_SECONDS", "0")
    monkeypatch.setattr(serialization, "write_archive", signal_and_write)
    with pytest.raises(TerminatedError):
        train_resumably(tmp_path)
    assert list_names(tmp_path / CHECKPOINT_DIRECTORY) == ["1"]
    assert serialization.is_complete(tmp_path / CHECKPOINT_DIRECTORY / "1")


def test_failed_save_is_logged_and_training_continues(tmp_path, monkeypatch, caplog):
    def raise_disk_full(*args, **kwargs):
        raise InputError("The disk is full.")

    monkeypatch.setenv("GDRL_CHECKPOINT_SECONDS", "0")
    monkeypatch.setattr(serialization, "write_archive", raise_disk_full)
    assert train_resumably(tmp_path).step == 200
    assert caplog.messages == ["No checkpoint was saved. The disk is full."] * 4


def test_resumable_rejects_invalid_interval(tmp_path, monkeypatch):
    monkeypatch.setenv("GDRL_CHECKPOINT_SECONDS", "often")
    with pytest.raises(InputError, match=r"GDRL_CHECKPOINT_SECONDS .* not 'often'"):
        train_resumably(tmp_path)


def test_resumable_works_outside_main_thread(tmp_path):
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(train_resumably, tmp_path).result().step == 200


def test_can_resume_requires_unlocked_checkpoint_with_equal_settings(tmp_path):
    assert not can_resume(tmp_path, {"seed": 0})
    interrupt_training(tmp_path, settings={"seed": 0})
    assert can_resume(tmp_path, {"seed": 0})
    assert not can_resume(tmp_path, {"seed": 1})
    # The lock is reentrant within a thread, so another thread stands in for a second run.
    with resumable(tmp_path, {"seed": 0}), ThreadPoolExecutor(1) as pool:
        assert not pool.submit(can_resume, tmp_path, {"seed": 0}).result()


# Sends itself SIGKILL at the given file system operation, counted from the given training step,
# or from the end of training if that step is 0. With operation 0 it runs to completion.
SELF_KILLING_SCRIPT = """
import os, signal, sys
from pathlib import Path

sys.path.insert(0, "tests")
from support.training import KEYS, SOURCE, TRAINER

from gdrl_jax import resumable
from gdrl_jax.io import atomic

directory = Path(sys.argv[1])
remaining_count, first_step = int(sys.argv[2]), int(sys.argv[3])
is_counting = False

def count_operation(event, args):
    global remaining_count
    if is_counting and event in ("os.rename", "os.mkdir", "os.rmdir", "shutil.rmtree"):
        remaining_count -= 1
        if remaining_count == 0:
            os.kill(os.getpid(), signal.SIGKILL)

def start_counting(callback_state, state):
    global is_counting
    is_counting = is_counting or state.step == first_step

sys.addaudithook(count_operation)
with resumable(directory):
    state, _ = TRAINER.finish(SOURCE, TRAINER.init(SOURCE, KEYS), "mean", start_counting)
    is_counting = True
    with atomic.write_directory(directory, ["losses", "done.json"], True) as staging_directory:
        (staging_directory / "losses").write_bytes(state.losses.tobytes())
        (staging_directory / "done.json").write_text('{"gdrl_jax": 1}')
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "operation_number"),
    # Operation 45 renames the completion marker, and 50 deletes part of the previous checkpoint.
    [*((100, number) for number in (2, 6, 10, 14, 18, 45, 50)), (0, 4), (0, 5)],
)
def test_resumable_recovers_from_sigkill_during_write(
    tmp_path, tmp_path_factory, expected_losses, step, operation_number
):
    # A killed process cannot delete its temporary directories.
    env = {"GDRL_CHECKPOINT_SECONDS": "0", "TMPDIR": str(tmp_path_factory.mktemp("temporary"))}
    killed = run_python("-c", SELF_KILLING_SCRIPT, tmp_path, operation_number, step, env=env)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    resumed = run_python("-c", SELF_KILLING_SCRIPT, tmp_path, 0, 0)
    assert resumed.returncode == 0, resumed.stderr
    assert "resumed at step" in resumed.stderr
    assert list_names(tmp_path) == ["done.json", "losses"]
    losses = np.fromfile(tmp_path / "losses", "f")
    np.testing.assert_allclose(losses, expected_losses.ravel(), rtol=1e-5)
