from gdrl_jax.experiments.results import build_results_table
from gdrl_jax.intersections.plan import build_plan
from gdrl_jax.report.plan_plots import draw_plans


def test_draw_plans_labels_inputs_and_mean_part_scores():
    columns = {"dataset": "blocks", "metric": "part_equivalence", "block": "a+b a+c"}
    rows = build_results_table(columns | {"value": value} for value in (0.2, 0.4))
    (axes,) = draw_plans(rows, {"blocks": build_plan("a+b=1,a+c=1")}).axes
    texts = [text.get_text() for text in axes.texts if text.get_text()]
    assert texts[:7] == ["1", "view a", "views b, c", "nothing", "0.300", "a+b, a+c", "nothing"]
    bold_texts = [text.get_text() for text in axes.texts if text.get_weight() == "bold"]
    assert bold_texts == ["a+b", "a+c"]
