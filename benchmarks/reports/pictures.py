"""The manual's pictures of accuracy. Each function takes the `Results`, and returns a figure."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..studies.accuracy.contenders import BUDGETS
from .recorded import geometric_mean, published, within

BLUE = "#08519c"
ORANGE = "#e6550d"
GREY = "#555555"
BUDGET_PEERS = {"catboost": "CatBoost", "boosting": "histogram boosting", "autogluon": "AutoGluon"}


def tables(results):
    ratios = pd.DataFrame({peer: results.ratio("ours", peer) for peer in ("catboost", "autogluon")})
    ratios = within(ratios, "tables").sort_values("catboost", ascending=False)
    figure, axes = _rows(len(ratios), origin=1)
    axes.plot(ratios.catboost, ratios.index, "o", color=BLUE, label="over CatBoost's")
    axes.plot(ratios.autogluon, ratios.index, "D", color=ORANGE, ms=5, label="over AutoGluon's")
    axes.set(xlabel="our log-loss over the peer's (left of the line, ours is lower)", xscale="log")
    axes.set_xticks([0.25, 0.5, 0.75, 1, 1.25], ["0.25", "0.5", "0.75", "1", "1.25"])
    axes.minorticks_off()
    axes.legend(loc="lower left")
    return figure


def series(results):
    gains = (results["ours"].accuracy - published("accuracy")["MR-Hydra"]).dropna().sort_values()
    figure, axes = _rows(len(gains), origin=0)
    axes.barh(gains.index, gains, color=np.where(gains > 0, BLUE, ORANGE))
    axes.set(xlabel="our accuracy less MultiRocket-Hydra's, in points")
    return figure


def budgets(results):
    """On the sets that were run under every budget. Each point is a pair of geometric means."""
    limited = {f"ours in {seconds} s": f"max_time={seconds}" for seconds in BUDGETS}
    limited = {model: label for model, label in limited.items() if model in results}
    sets = sorted(set.intersection(*(set(results[model].index) for model in limited)))

    def point(model):
        ratios = results.ratio(model, "catboost")
        return geometric_mean(results[model].seconds[sets]), geometric_mean(ratios[sets])

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()

    def annotate(model, label, colour, offset):
        axes.annotate(label, point(model), color=colour, xytext=offset, textcoords="offset points")

    above = (6, 5)
    below = (-6, -13)
    seconds, ratios = np.transpose([point(model) for model in [*limited, "ours"]])
    axes.plot(seconds, ratios, "o-", color=BLUE)
    for model, label in limited.items():
        annotate(model, label, BLUE, above)
    annotate("ours", "no limit", BLUE, below)
    for model, label in BUDGET_PEERS.items():
        axes.plot(*point(model), "D", color=GREY)
        annotate(model, label, GREY, below)
    axes.set(
        xscale="log", xlabel="seconds of a fit, on one core", ylabel="log-loss over CatBoost's"
    )
    axes.set_title(f"What time buys, on {len(sets)} tables (lower is better)")
    axes.set_xticks([1, 10, 100], ["1", "10", "100"])
    axes.margins(x=0.2, y=0.1)
    axes.grid(alpha=0.3)
    return figure


def _rows(count, origin):
    """A figure with a line for each of so many sets, and a vertical rule at `origin`."""
    figure = Figure(figsize=(7, 1 + 0.19 * count), layout="constrained")
    axes = figure.subplots()
    axes.axvline(origin, color="black", linewidth=0.8)
    axes.margins(y=0.02)
    axes.grid(axis="y", alpha=0.2)
    axes.tick_params(axis="y", labelsize="small", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
    return figure, axes


PICTURES = {"wide_tables": tables, "wide_series": series, "budgets": budgets}
