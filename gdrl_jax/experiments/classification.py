"""Person identification accuracy of each method, as in the dependent-noise paper's section 7.2."""

import ctypes
import dataclasses
import platform
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict

from gdrl_jax import synthetic
from gdrl_jax.batch import derive_row_keys
from gdrl_jax.classification import image_datasets, inputs
from gdrl_jax.classification.classifier import Classifier
from gdrl_jax.classification.fit import (
    LabeledFeatures,
    align_features_and_labels,
    check_method,
    fit_on_split,
)
from gdrl_jax.classification.settings import ClassifierSettings
from gdrl_jax.classification.split import RowSplit, split_into_chunks, split_rows
from gdrl_jax.classification.training import TrainingJob
from gdrl_jax.errors import DivergedError, InputError, check_integer
from gdrl_jax.experiments.config_fields import get_seeds
from gdrl_jax.experiments.results import Results, build_results_table
from gdrl_jax.io.text import escape_formula
from gdrl_jax.report.score_plots import draw_bars
from gdrl_jax.report.text import describe_methods
from gdrl_jax.runtime.compilation import compile_function
from gdrl_jax.runtime.progress import log_progress
from gdrl_jax.synthetic.tables import VIEW_NAME
from gdrl_jax.training.checkpoints import check_run_metadata
from gdrl_jax.training.devices import Devices
from gdrl_jax.training.result_cache import compute_digest, run_cached_task

_CONTROLS = ("lda", "pca", "raw")
_MIN_PROBABILITY = 1e-12  # keeps the log loss finite


class _SeedResult(NamedTuple):
    metrics_by_method: dict[str, dict[str, float]]
    identity_count: int
    split: RowSplit


def base_config(name: str, **overrides: Any) -> ConfigDict:
    """Return the config `name`, at the sizes of the paper's Table 2, with `overrides` applied."""
    config = ConfigDict(
        {
            "name": name,
            "experiment": "classification",
            "seeds": 10,
            "first_seed": 0,
            "smoke": False,
            "methods": "default,published,GRU,IndVAE,MCRL",
            "controls": ",".join(_CONTROLS),
            "data": {"path": "", "labels": "", "layout": "", "train_per_identity": 0},
            "features": {"model": ""},
            "synthetic": {
                "use": False,
                "rows": 6000,
                "identities": 200,
                "columns": 256,
                "gain": 1.0,
            },
            "fit": dataclasses.asdict(ClassifierSettings(hyper=ClassifierSettings.defaults)),
            "smoke_sizes": {
                "synthetic": {"rows": 100, "identities": 5, "columns": 12},
                "fit": {
                    "epochs": 1,
                    "least_steps": 10,
                    "batch_size": 16,
                    "factors": 3,
                    "hidden": 8,
                    "classifier_hidden": 8,
                },
            },
        }
    )
    config.update(overrides)
    return config


def sample_identities(config: ConfigDict, seed: int) -> LabeledFeatures:
    """Draw synthetic features and labels from `synthetic.hidden_identities`.

    Args:
        config: The section `synthetic` of a config: `rows`, `identities`, `columns` and `gain`.
        seed: Determines the identities, the mixing function and the rows.
    """
    check_integer("synthetic.rows", config.rows)
    generator = synthetic.hidden_identities(config.identities, config.columns, config.gain)
    mixing_key, rows_key = jax.random.split(jax.random.key(seed))
    params = compile_function(generator.init)(mixing_key)

    @compile_function
    def sample_rows(params: Any, row_indices: jax.Array) -> Any:
        return jax.vmap(generator.sample_row, (None, 0))(
            params, derive_row_keys(rows_key, row_indices)
        )

    features = np.empty((config.rows, config.columns), np.float32)
    labels = np.empty(config.rows, int)
    for row_indices in split_into_chunks(np.arange(config.rows)):
        sample = sample_rows(params, row_indices)
        features[row_indices] = sample.views[VIEW_NAME]
        labels[row_indices] = sample.domain
    return align_features_and_labels(features, labels)


def _parse_methods(config: ConfigDict) -> list[str]:
    """Return the distinct names in `config.methods` and then `config.controls`."""
    names = map(str.strip, f"{config.methods},{config.controls}".split(","))
    methods = list(dict.fromkeys(filter(None, names)))
    for method in methods or [""]:  # an empty list is rejected too
        check_method(method)
    return methods


def _load_dataset(config: ConfigDict) -> LabeledFeatures | None:
    """Load the data set at `config.data.path`, or return None if each seed draws synthetic data."""
    data = config.data
    image_datasets.check_layout(data.layout)
    if data.path:
        raw_inputs = inputs.load_labeled_features(
            data.path, data.labels or None, config.features.model, data.layout
        )
        return align_features_and_labels(*raw_inputs)
    if config.smoke or config.synthetic.use:
        return None
    raise InputError(
        "data.path is empty. Pass a data set with --config.data.path=DIR.\n"
        f"{image_datasets.describe_layouts(data.layout)}\n"
        "configs/person_synthetic.py needs no data set."
    )


def _check_dataset_unchanged(dataset: LabeledFeatures) -> None:
    """Refuse to resume a run whose features or labels have changed."""
    checksums = {
        "the features' checksum": compute_digest(*dataset.table.get_digest_inputs()),
        "the labels' checksum": compute_digest([dataset.identities], dataset.identity_names),
    }
    check_run_metadata("data", checksums)


def _release_freed_memory() -> None:
    """Trim glibc's heaps, which retain what XLA's threads have freed and grow over large fits."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _compute_test_metrics(
    classifier: Classifier, data: LabeledFeatures, test_indices: np.ndarray
) -> dict[str, float]:
    """Score `classifier`. No other function reads the test rows."""
    correct_count = 0
    total_log_loss = 0.0
    for row_indices in split_into_chunks(test_indices):
        probabilities = classifier.probabilities(data.table.take(row_indices)).to_numpy()
        identities = data.identities[row_indices]
        correct_count += int(np.sum(probabilities.argmax(1) == identities))
        label_probabilities = probabilities[np.arange(len(row_indices)), identities]
        total_log_loss -= float(np.log(np.maximum(label_probabilities, _MIN_PROBABILITY)).sum())
    summary = classifier.summary
    return {
        "diverged": 0.0,
        "top1": correct_count / len(test_indices),
        "log_loss": total_log_loss / len(test_indices),
        "validation_top1": summary["validation_top1"],
        "found_dim": summary["factors"],
        **{f"chosen_{name}": float(value) for name, value in summary["chosen"].items()},
    }


def _evaluate_method(
    data: LabeledFeatures,
    split: RowSplit,
    method: str,
    job: TrainingJob,
    classifiers: dict[str, Classifier],
) -> dict[str, float]:
    """Fit `method` and return its metrics. Unless it diverges, add it to `classifiers`."""
    _release_freed_memory()
    try:
        classifiers[method] = fit_on_split(data, split, method, job)
    except DivergedError as error:
        log_progress(str(error))
        return {"diverged": 1.0}
    return _compute_test_metrics(classifiers[method], data, split.test)


def _evaluate_seed(
    config: ConfigDict,
    dataset: LabeledFeatures | None,
    settings: ClassifierSettings,
    methods: list[str],
    seed: int,
    classifiers: dict[str, Classifier],
) -> _SeedResult:
    """Evaluate all `methods` on one split, adding to `classifiers` those that may be saved."""
    data = dataset or sample_identities(config.synthetic, seed)
    split = split_rows(
        data.ids, data.identities, seed, max_training_count=config.data.train_per_identity
    )
    metrics_by_method = {}
    for index, method in enumerate(methods):
        job = TrainingJob(settings, seed, f"seed {seed}, {method}")
        # The run saves the first classifier of the earliest method that does not diverge. A cached
        # task keeps only metrics, so that fit is not one: resuming rebuilds it from its phases.
        may_be_saved = classifiers.keys().isdisjoint(methods[: index + 1])
        if may_be_saved:
            metrics = _evaluate_method(data, split, method, job, classifiers)
        else:
            metrics = run_cached_task(_evaluate_method, data, split, method, job, {})
        metrics_by_method[method] = metrics
    return _SeedResult(metrics_by_method, len(data.identity_names), split)


def run_classification(config: ConfigDict) -> Results:
    """For each seed, split the data, fit every method and control, and score it on the test rows.

    Args:
        config: The fields of `base_config`.

    Returns:
        The metrics, a bar chart, and the first method's classifier for the first seed.

    Raises:
        InputError: A field or the data set is invalid.
        DivergedError: Every method diverged on every seed.
    """
    methods = _parse_methods(config)
    settings = ClassifierSettings(**config.fit.to_dict())
    max_training_count = config.data.train_per_identity
    check_integer("data.train_per_identity", max_training_count, minimum=0)
    dataset = _load_dataset(config)
    dataset_name = "synthetic"
    if dataset:
        _check_dataset_unchanged(dataset)
        dataset_name = image_datasets.format_path(Path(Path(config.data.path).resolve().name))
    common_fields = {
        "dataset": escape_formula(dataset_name),
        "setting": f"train={max_training_count}" if max_training_count else "60/20/20",
    }

    log_progress(f"Training on {', '.join(Devices.select().get_names())}.")
    records: list[dict[str, Any]] = []
    classifiers: dict[str, Classifier] = {}
    for seed in get_seeds(config):
        result = _evaluate_seed(config, dataset, settings, methods, seed, classifiers)
        records += [
            common_fields | {"method": method, "seed": seed, "metric": metric, "value": value}
            for method, metrics in result.metrics_by_method.items()
            for metric, value in metrics.items()
        ]
    if not classifiers:
        raise DivergedError("Every method diverged on every seed. Lower fit.hyper.learning_rate.")

    table = build_results_table(records)
    classifier = next(classifiers[method] for method in methods if method in classifiers)
    row_counts = "/".join(str(len(row_indices)) for row_indices in result.split)
    text = (
        f"{dataset_name}: {result.identity_count} identities; {row_counts} rows for "
        f"training/validation/test.\n\n{describe_methods(table)}\n\n"
        f"model/ holds the method {classifier.summary['method']}, "
        f"seed {classifier.summary['seed']}."
    )
    figures = {"bars": draw_bars(table, set(methods) - set(_CONTROLS))}
    return Results(table, text, figures, classifier)
