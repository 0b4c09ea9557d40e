"""Wall time and peak memory of subprocesses."""

import math
import multiprocessing
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from command import run_python

ROOT = Path(__file__).resolve().parents[1]
# `ru_maxrss` is in bytes on macOS, and in kibibytes on Linux.
_RSS_UNITS_PER_GIGABYTE = 1e9 if sys.platform == "darwin" else 1e9 / 1024


class Measurement(NamedTuple):
    """The cost and the result of one process."""

    seconds: float
    gigabytes: float  # peak resident memory
    finished: bool = True  # false if it was killed at its timeout
    quality: float | None = None  # an R2, an MCC or an accuracy
    remark: str = ""  # such as whether the structure is exact


class Row(NamedTuple):
    """A row of the results table: this package on one workload, and optionally a baseline."""

    workload: str
    measurement: Measurement
    baseline_name: str = ""
    baseline: Measurement | None = None


class Benchmark(NamedTuple):
    """The inputs of a workload. Every process runs in the temporary `directory`."""

    directory: Path
    referee: Path
    data_directory: Path
    seed: int

    def time_python(self, *args: object, timeout: float | None = None) -> Measurement:
        """Time Python without a compilation cache, and kill it after `timeout` seconds."""
        command = [sys.executable, *map(str, args)]
        env = os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "false"}
        with tempfile.TemporaryFile("w+") as log:
            start_time = time.perf_counter()
            child = subprocess.Popen(command, cwd=self.directory, env=env, stdout=log, stderr=log)
            timer = threading.Timer(timeout or threading.TIMEOUT_MAX, child.kill)
            timer.daemon = True
            timer.start()
            _, child.returncode, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - start_time
            timer.cancel()
            if child.returncode and seconds < (timeout or math.inf):
                log.seek(0)
                raise RuntimeError(f"{' '.join(command)} failed:\n{log.read()}")
        gigabytes = usage.ru_maxrss / _RSS_UNITS_PER_GIGABYTE
        return Measurement(seconds, gigabytes, finished=not child.returncode)

    def time_gdrl(self, *args: object) -> Measurement:
        """Time a `gdrl` command, with `--overwrite`."""
        return self.time_python("-m", "gdrl_jax", *args, "--overwrite")

    def time_fit(self, *paths: Path) -> Measurement:
        """Time `gdrl fit` at its defaults, with the output directory `run`."""
        return self.time_gdrl("fit", *paths, "--out=run")

    def time_experiment(self, config_name: str, **overrides: object) -> Measurement:
        """Time `configs/<config_name>.py`, with the output directory `config_name`."""
        flags = [f"--config={ROOT}/configs/{config_name}.py", f"--workdir={config_name}"]
        override_flags = [f"--config.{name}={value}" for name, value in overrides.items()]
        return self.time_python(ROOT / "launch/main.py", *flags, "--overwrite", *override_flags)

    def generate_views(self, case: str, *options: object) -> list[Path]:
        """Write one of the referee's cases to the directory `case`, and return the views' paths."""
        arguments = "make", case, "case", "--seed", self.seed, *options
        run_python(self.directory, "-B", self.referee, *arguments)
        return sorted(self.directory.glob("case/views/*"))

    def add_score(
        self, measurement: Measurement, factors_path: str = "run/factors.csv"
    ) -> Measurement:
        """Return `measurement` with the referee's score of the factors in `factors_path`."""
        arguments = "score", "case", factors_path
        scoring = run_python(self.directory, "-B", self.referee, *arguments, check=False)
        remark = "inexact" if scoring.returncode else "exact"
        return measurement._replace(quality=float(scoring.stdout.split()[-1]), remark=remark)


def call_in_subprocess[T](function: Callable[..., T], *args: Any) -> T:
    """Return `function(*args)`, computed in a new process.

    This process must use little memory, because a timed child inherits its peak resident size.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()
