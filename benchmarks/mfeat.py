"""Held-out digit classification from the factors of the UCI Multiple Features data.

    python benchmarks/mfeat.py DIRECTORY

DIRECTORY holds a CSV file for each of the six views, and `labels.csv` with the columns `digit` and
`duplicate_group`.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from command import apply_model, fit_views, read_frame, read_views
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold


def measure_accuracy(data_directory: Path, seed: int) -> float:
    """Fit on three quarters of the rows, and return logistic regression's accuracy on the rest."""
    labels = read_frame(data_directory / "labels.csv")
    views = read_views(data_directory)
    folds = StratifiedGroupKFold(4, shuffle=True, random_state=seed)
    split = next(folds.split(labels, labels["digit"], labels["duplicate_group"]))
    train_digits, test_digits = (labels["digit"].iloc[indices] for indices in split)
    with tempfile.TemporaryDirectory() as directory:
        start_time = time.perf_counter()
        fit_views(Path(directory), {name: x.loc[train_digits.index] for name, x in views.items()})
        seconds = time.perf_counter() - start_time
        factors = apply_model(Path(directory), "transform", views)
    classifier = LogisticRegression(max_iter=2000)
    classifier.fit(factors.loc[train_digits.index], train_digits)
    accuracy = float(classifier.score(factors.loc[test_digits.index], test_digits))
    print(f"split {seed}: {factors.shape[1]} factors, {accuracy:.1%}, {seconds:.0f} s", flush=True)
    return accuracy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(100, 105))
    args = parser.parse_args()
    accuracies = [measure_accuracy(args.directory, seed) for seed in args.seeds]
    print(f"mean {np.mean(accuracies):.2%}")


if __name__ == "__main__":
    main()
