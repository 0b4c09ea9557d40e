from support.plots import copy_model, extract_texts, load_saved_study

from gdrl_jax import plots


def test_convergence_draws_curves_and_restarts():
    model = copy_model(load_saved_study("format6/refined").model)
    model.summary["restarts"][0] = {"diverged": True}
    training = model.summary["training"]
    curve_axes, count_axes = plots.convergence(model).axes
    assert [list(line.get_ydata()) for line in curve_axes.lines] == [*training["curves"].values()]
    assert f"{training['kept']} (selected)" in curve_axes.get_legend_handles_labels()[1]
    run_labels = [label.get_text() for label in count_axes.get_yticklabels()]
    selected_index = run_labels.index("restart 3 (selected)")
    assert run_labels[0] == "restart 1 (diverged)"
    assert [bars[selected_index].get_width() for bars in count_axes.containers] == [3, 4]


def test_convergence_without_training_shows_message():
    model = load_saved_study("format4/table").model
    assert extract_texts(plots.convergence(model)) == ["No network was trained."]
