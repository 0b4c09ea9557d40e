"""False discoveries, prediction and stability of `gdrl fit`, at its defaults, on real data.

    python benchmarks/real.py DATA shuffles
    python benchmarks/real.py DATA prediction --sets mfeat --seeds 100 101

DATA holds the directories nutrimouse, breast_tcga, cll, mfeat and v1v2, each with a CSV file for
each view and `labels.csv`.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from command import Tables, apply_model, fit_views, read_frame, read_views
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score, roc_auc_score

_MARKERS = ["IGHV", "trisomy12"]  # labels of cll that are also columns of a view
_GROUP_COLUMNS = {"v1v2": "trial", "mfeat": "duplicate_group"}
_LEADING_FACTOR_COUNT = 5
_FIRST_SEED = 100


def _get_views_in_shared_blocks(factors: pd.DataFrame) -> set[str]:
    blocks = [name.rpartition(":")[0].split("+") for name in factors.columns]
    return {view for block in blocks if len(block) > 1 for view in block}


def check_false_discovery(data_directory: Path, directory: Path, seed: int) -> dict[str, Any]:
    """Permute the rows of one view, chosen by `seed`, and test whether it joins a shared block."""
    views = read_views(data_directory)
    name = list(views)[seed % len(views)]
    views[name].index = np.random.default_rng(seed).permutation(views[name].index)
    factors = fit_views(directory, views, "--seed", seed)
    return {"false discovery": name in _get_views_in_shared_blocks(factors)}


def _compute_r2(true: pd.DataFrame, prediction: np.ndarray | pd.DataFrame) -> float:
    return float(r2_score(true, prediction, multioutput="variance_weighted"))


def _score_baselines(standardized: Tables, target: str, test_ids: pd.Index) -> dict[str, float]:
    """Return the test R2 of cross-validated ridge, and of RBF kernel ridge at four settings."""
    x = pd.concat([view for name, view in standardized.items() if name != target], axis=1)
    y = standardized[target]
    models = {"ridge": RidgeCV(np.logspace(-1, 5, 13))}
    for alpha, gamma in [(0.1, 0.25), (0.1, 1), (1, 0.25), (1, 1)]:
        kernel_ridge = KernelRidge(alpha, kernel="rbf", gamma=gamma / x.shape[1])
        models[f"kernel {alpha} {gamma}"] = kernel_ridge
    scores = {}
    for name, model in models.items():
        model.fit(x.drop(test_ids).to_numpy(), y.drop(test_ids))
        scores[name] = _compute_r2(y.loc[test_ids], model.predict(x.loc[test_ids].to_numpy()))
    return scores


def check_prediction(data_directory: Path, directory: Path, seed: int) -> dict[str, Any]:
    """Return the mean R2 of each standardized view, predicted from the other views.

    A quarter of the complete rows, or of their groups, is held out.
    """
    views = read_views(data_directory)
    labels_path = data_directory / "labels.csv"
    ids = pd.concat(views.values(), axis=1, join="inner").index
    group_column = _GROUP_COLUMNS.get(data_directory.name)
    groups = read_frame(labels_path).loc[ids, group_column] if group_column else ids.to_series()
    permuted_groups = np.random.default_rng(seed).permutation(groups.unique())
    test_ids = ids[groups.isin(permuted_groups[: len(permuted_groups) // 4])]
    training = {name: view.loc[ids.drop(test_ids)] for name, view in views.items()}
    options = ["--labels", labels_path, "--groups", "trial"] if group_column == "trial" else []
    fit_views(directory, training, "--seed", seed, *options)

    def standardize_view(name: str, view: pd.DataFrame) -> pd.DataFrame:
        return (view - training[name].mean()) / training[name].std()

    standardized = {name: standardize_view(name, view.loc[ids]) for name, view in views.items()}
    scores = []
    for target in views:
        inputs = {name: view.loc[test_ids] for name, view in views.items() if name != target}
        prediction = apply_model(directory, "predict", inputs, "--view", target)
        r2 = _compute_r2(standardized[target].loc[test_ids], standardize_view(target, prediction))
        scores.append({"gdrl": r2} | _score_baselines(standardized, target, test_ids))
    return {str(name): value for name, value in pd.DataFrame(scores).mean().items()}


def _select_leading_factors(factors: pd.DataFrame, summary_path: Path) -> pd.DataFrame:
    """Return the factors that explain the most variance, summed over the views."""
    variance_explained = {
        name: sum(by_view.values())
        for block in json.loads(summary_path.read_text())["blocks"]
        for name, by_view in block["variance_explained"].items()
    }
    ascending_names = sorted(variance_explained, key=variance_explained.__getitem__)
    return factors[ascending_names[-_LEADING_FACTOR_COUNT:]]


def check_factors(data_directory: Path, directory: Path, seed: int) -> dict[str, Any]:
    """Compare the leading factors with refits under another seed and on 90% of the rows.

    It also reports the best ROC AUC of any factor for each marker, which the fit does not see.
    """
    labels = read_frame(data_directory / "labels.csv")
    views = {
        name: view.drop(columns=_MARKERS, errors="ignore")
        for name, view in read_views(data_directory).items()
    }
    start_time = time.perf_counter()
    factors = fit_views(directory, views, "--seed", seed)
    result: dict[str, Any] = {
        "seconds": time.perf_counter() - start_time,
        "rows": len(factors),
        "factors": factors.shape[1],
        "shared": sum("+" in name for name in factors.columns),
    }
    leading = _select_leading_factors(factors, directory / "run/summary.json")
    subsample_ids = labels.sample(frac=0.9, random_state=seed).index
    subsample = {name: view[view.index.isin(subsample_ids)] for name, view in views.items()}
    for name, refit_views in [("another seed", views), ("fewer rows", subsample)]:
        refitted = fit_views(directory, refit_views, "--seed", seed + 1000)
        correlations = [refitted.corrwith(factor).abs().max() for _, factor in leading.items()]
        result[name] = min(correlations)
    for marker in labels.columns.intersection(_MARKERS):
        observed = labels[marker].dropna()
        aucs = [roc_auc_score(observed, factor[observed.index]) for _, factor in factors.items()]
        result[marker] = max(*aucs, 1 - min(aucs))
    return result


class Check(NamedTuple):
    """A function of `(data_directory, working directory, seed)`, and its default inputs."""

    run: Callable[[Path, Path, int], dict[str, Any]]
    datasets: list[str]
    seed_count: int


CHECKS = {
    "shuffles": Check(check_false_discovery, ["nutrimouse", "breast_tcga", "cll", "mfeat"], 20),
    "prediction": Check(check_prediction, ["breast_tcga", "v1v2", "mfeat"], 5),
    "factors": Check(check_factors, ["nutrimouse", "breast_tcga", "cll", "mfeat"], 3),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("check", choices=CHECKS)
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--seeds", type=int, nargs="+")
    args = parser.parse_args()
    check = CHECKS[args.check]
    results = []
    for dataset in args.sets or check.datasets:
        for seed in args.seeds or range(_FIRST_SEED, _FIRST_SEED + check.seed_count):
            with tempfile.TemporaryDirectory() as directory:
                scores = check.run(args.data.resolve() / dataset, Path(directory), seed)
            results.append({"set": dataset} | scores)
            print(seed, dataset, *scores.values(), flush=True)
    print(pd.DataFrame(results).groupby("set", sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main()
