import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from support import get_shared_path, make_linear_views
from support.plots import (
    SPECIAL_NAMES,
    SPECIAL_VIEW,
    copy_model,
    fit_special_name_study,
    load_saved_study,
)

import gdrl_jax
from gdrl_jax import InputError
from gdrl_jax.cli import main

# Lists the texts that extend beyond their plot, and the pairs of unrotated texts that overlap.
FIND_LAYOUT_ERRORS = """() => [...document.querySelectorAll('svg')].flatMap(svg => {
    const bounds = svg.getBoundingClientRect(), errors = [];
    const texts = [...svg.querySelectorAll('text')].map(text => ({
        content: text.textContent,
        box: text.getBoundingClientRect(),
        isRotated: (text.getAttribute('transform') || '').includes('rotate(-40'),
    }));
    texts.forEach(({content, box, isRotated}, index) => {
        if (box.left < bounds.left - 2 || box.right > bounds.right + 2
            || box.top < bounds.top - 2 || box.bottom > bounds.bottom + 2) errors.push(content);
        for (const other of texts.slice(0, index)) {
            const {left, right, top, bottom} = other.box;
            const width = Math.min(box.right, right) - Math.max(box.left, left);
            const height = Math.min(box.bottom, bottom) - Math.max(box.top, top);
            if (!isRotated && !other.isRotated && width > 2 && height > 3)
                errors.push(content + ' overlaps ' + other.content);
        }
    });
    return errors;
})"""
MANY_VIEWS = [f"assay number {index}" for index in range(12)]


@pytest.fixture(scope="module")
def study():
    return fit_special_name_study()


@pytest.fixture(scope="module")
def browser():
    if not (executable := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=executable)
        yield chromium
        chromium.close()


@pytest.fixture
def report_path(tmp_path):
    return tmp_path / "report.html"


def open_report(browser, path):
    """Open a report with all details expanded, and assert what must hold for every report."""
    page, events = browser.new_page(offline=True), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.goto(path.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    assert events == [path.as_uri()] and not page.locator("script").count()
    assert page.evaluate(FIND_LAYOUT_ERRORS) == []
    for link in page.locator("nav a").all():
        assert page.locator(link.get_attribute("href")).count() == 1
    for width in (400, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert not {"nan", "nan%", "None"} & set(page.inner_text("body").split())
    assert path.stat().st_size < 4e6
    return page


def test_report_states_findings_and_escapes_names(study, browser, report_path):
    model, views, labels = study
    gdrl_jax.write_report(model, views, report_path, labels)
    page = open_report(browser, report_path)
    assert page.inner_text("h1").startswith("These 2 tables share 2 latent factors. Another 1")
    assert f"The tables {SPECIAL_VIEW} and b share 2 factors" in page.inner_text("header")
    expected_note = f"* marker is itself a column of b, called {SPECIAL_NAMES[0]}"
    assert expected_note in page.inner_text("#labels")
    assert set(SPECIAL_NAMES[1:]) <= set(page.locator("#labels text").all_text_contents())
    assert "90 of 100 samples have every view" in page.inner_text("#missing")
    with pytest.raises(InputError, match="exists"):
        gdrl_jax.write_report(model, views, report_path)


def test_report_accepts_labels_of_any_dtype(study, browser, report_path):
    model, views, _ = study
    rows, z = np.arange(100), model.factors(views).iloc[:, 0].to_numpy()
    usable_labels = {
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rows // 10, "D"),
        "stage": pd.Categorical(np.where(z > 0, "II", "I"), ["III", "II", "I"]),
        "integer": pd.array(np.where(rows % 7, z > 0, None), "Int64"),
        "boolean": pd.array(np.where(rows % 5, z > 0, None), "boolean"),
        "size": pd.array(np.where(rows % 5, z, None), "Float64"),
        "mixed": np.array([1, "a", 2.5, None], object)[rows % 4],
        "extreme": np.where(rows % 9, z * 1e12, np.inf),
        "W" * 200: np.where(z > 0, "W" * 200, "line\nbreak\x00"),
    }
    unusable_labels = {
        "none": np.nan,
        "one": 1,
        "name": rows.astype(str),
        "rare": np.where(rows < 2, rows, np.nan),
    }
    labels = pd.DataFrame(usable_labels | unusable_labels, views["b"].index)
    gdrl_jax.write_report(model, views, report_path, labels)
    page = open_report(browser, report_path)
    assert page.locator(".scatter-grid svg").count() == len(usable_labels)
    assert "none, one, name and rare" in page.inner_text("#labels")


def test_report_describes_nonlinear_model(browser, report_path):
    model, views, _ = load_saved_study("format6/refined")
    gdrl_jax.write_report(model, views, report_path)
    page = open_report(browser, report_path)
    text = page.inner_text("#convergence")
    assert "The model is nonlinear" in text
    assert "training loss" in page.locator("#convergence text").all_text_contents()
    assert page.locator(".scatter-grid svg").count() == 2


def test_report_describes_single_view_model(browser, report_path):
    model, views, _ = load_saved_study("format5/table")
    model = copy_model(model)
    model.summary["blocks"][0]["effects"]["a:2"] |= {"means": {}, "noise": {"a3": 0.5}}
    gdrl_jax.write_report(model, views, report_path)
    page = open_report(browser, report_path)
    assert page.inner_text("h1") == "This table has 2 latent factors."
    assert "a:2 the noise of a3" in page.inner_text("#factors")
    assert "highest held-out likelihood" in page.inner_text("#convergence")
    curve = model.summary["training"]["curves"][model.summary["training"]["kept"]]
    baseline = curve[int(0.9 * len(curve)) - 1]
    change = (curve[-1] - baseline) / abs(baseline)
    assert f"changed by {change:+z.1%}" in page.inner_text("#convergence")


@pytest.mark.slow
def test_report_stays_small_for_many_rows(model, frames, browser, report_path):
    views = {name: pd.concat([frame] * 50, ignore_index=True) for name, frame in frames.items()}
    labels = pd.DataFrame({"batch": np.arange(200_000) % 50}).astype(str)
    labels["x"] = views["rna"]["rna0"]
    gdrl_jax.write_report(model, views, report_path, labels)
    page = open_report(browser, report_path)
    assert "4,000 samples are drawn" in page.inner_text("#labels")
    assert "training loss" in page.locator("#convergence text").all_text_contents()


@pytest.mark.parametrize(
    ("structure", "expected_headline"),
    [
        ({"+".join(MANY_VIEWS): 1, "+".join(MANY_VIEWS[:5]): 1}, "two or more of these 12 tables"),
        ({"a": 1, "b": 2}, "share no detectable factor"),
        pytest.param({"a": 1}, "This table has 1 latent factor.", marks=pytest.mark.slow),
    ],
    ids=["twelve_views", "independent_views", "single_view"],
)
def test_report_handles_forty_rows(browser, report_path, structure, expected_headline):
    views = make_linear_views(structure, 40, width=30)[0]
    settings = gdrl_jax.TableSettings(steps=100) if len(views) == 1 else None
    model = gdrl_jax.fit(views, settings=settings, verbose=False)
    gdrl_jax.write_report(model, views, report_path)
    assert expected_headline in open_report(browser, report_path).inner_text("h1")


@pytest.mark.parametrize(
    ("view_names", "expected_headline"),
    [("a", "No factor"), ("ab", "No table has a private factor")],
)
def test_report_handles_model_without_factors(browser, report_path, view_names, expected_headline):
    noise = np.random.default_rng(0).normal(size=(2, 60, 100))
    views = dict(zip(view_names, noise, strict=False))
    model = gdrl_jax.fit(views, verbose=False)
    gdrl_jax.write_report(model, views, report_path, {"kind": [0, 1] * 30})
    assert expected_headline in open_report(browser, report_path).inner_text("h1")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dataset", "expected_text"),
    [
        ("cll", "* IGHV is itself a column of mutations"),
        ("mfeat", "The label digit is associated with"),
    ],
)
def test_report_of_real_data(browser, tmp_path, dataset, expected_text):
    labels_path = get_shared_path(f"data/{dataset}/labels.csv")
    view_paths = [str(path) for path in labels_path.parent.glob("*.csv") if path != labels_path]
    arguments = [*view_paths, f"--labels={labels_path}", f"--out={tmp_path}", "--quiet"]
    assert main(["fit", *arguments]) == 0
    assert expected_text in open_report(browser, tmp_path / "report.html").inner_text("body")
