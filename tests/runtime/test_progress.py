from types import SimpleNamespace

from gdrl_jax import processes
from gdrl_jax.runtime import progress


def test_report_progress_logs_each_remaining_quarter(capsys):
    with progress.report_progress("fit", 30, 100) as update_progress:
        for step in range(40, 101, 10):
            update_progress(step, 1 / 3)
    expected = [f"fit: step {step}/100, loss 0.3333" for step in (50, 80, 100)]
    assert capsys.readouterr().err.splitlines() == expected


def test_report_progress_logs_after_long_interval(monkeypatch, capsys):
    clock = SimpleNamespace(seconds=0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.seconds))
    with progress.report_progress("features", 0, 100, "image") as update_progress:
        for step in range(1, 6):
            clock.seconds += 20
            update_progress(step, None)
    expected = ["features: image 2/100", "features: image 4/100"]
    assert capsys.readouterr().err.splitlines() == expected


def test_log_progress_is_silent_outside_process_zero(monkeypatch, capsys):
    monkeypatch.setattr(processes, "get_process_index", lambda: 1)
    progress.log_progress("message")
    assert capsys.readouterr().err == ""
