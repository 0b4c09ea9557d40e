"""Write a benchmark case of 20,000 TwoShapes image pairs: `views/*.npy` and `truth.csv`.

python shapes.py SEED
"""

import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd

from gdrl_jax.structure import list_factor_names
from gdrl_jax.synthetic import two_shapes

_ROW_COUNT = 20_000


def main(seed: int) -> None:
    generator = two_shapes()
    views, factors = generator.sample(None, jax.random.key(seed), _ROW_COUNT)
    Path("views").mkdir()
    for name, images in views.items():
        np.save(f"views/{name}.npy", images.reshape(_ROW_COUNT, -1))
    values = np.hstack([factors[block] for block in generator.structure])
    true_factors = pd.DataFrame(values, columns=list_factor_names(generator.structure))
    true_factors.to_csv("truth.csv", index_label="id")


if __name__ == "__main__":
    main(int(sys.argv[1]))
