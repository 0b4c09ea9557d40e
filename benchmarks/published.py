"""Fit AE+CLUB at its defaults, given the blocks in `truth.csv`, and write `run/factors.csv`.

python published.py VIEW.csv ...
"""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from command import read_frame

from gdrl_jax.fitting.settings import AutoencoderSettings
from gdrl_jax.intersections.autoencoders import train_autoencoders
from gdrl_jax.structure import list_factor_names


def main(view_paths: Sequence[Path]) -> None:
    frames = {path.stem: read_frame(path) for path in view_paths}
    views = {name: frame.to_numpy() for name, frame in frames.items()}
    factor_names = pd.read_csv("truth.csv", index_col=0, nrows=0).columns
    structure = Counter(name.rpartition(":")[0] for name in factor_names)
    models = train_autoencoders([views], structure, [0], AutoencoderSettings()).models
    factors = models.encode(0, views)
    assert factors, "training diverged"
    row_ids = next(iter(frames.values())).index
    values = np.hstack(list(factors.values()))
    Path("run").mkdir()
    pd.DataFrame(values, row_ids, list_factor_names(models.structure)).to_csv("run/factors.csv")


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
