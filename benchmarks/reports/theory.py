"""The tables and plots of doc/theory.md, from the results of the theory studies."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

from sktransformer.metrics import rate_exponent

from ..studies.theory.experiments import MODELS
from .markdown_table import markdown_table
from .pages import DOC, fill_tables, rewrite_page

CONDITIONS = {"general": "one posterior", "margin": "under the margin condition"}
PARTS = {"approximation": "approximation", "optimisation": "optimisation", "gap": "generalisation"}


def report(path):
    """Rewrite the tables and plots of those studies that have results."""
    results = pd.read_csv(path, dtype={"variant": str, "value": str})
    studies = {}
    for name, rows in results.groupby("study"):
        # The values of "choices" are settings of any type. All others are counts.
        studies[name] = rows if name == "choices" else rows.astype({"value": int})

    def table_named(name):
        if name not in studies:
            return None
        return markdown_table(*TABLES[name](studies[name]))

    rewrite_page("theory.md", lambda text: fill_tables(text, table_named))
    for name in studies.keys() & PLOTS:
        PLOTS[name](studies[name]).savefig(DOC / "images" / f"theory_{name}.png", dpi=110)


def slope(curve, column="excess_risk"):
    """Of the logarithm against log n, over all fits, and half the width of its 95% interval."""
    line = stats.linregress(np.log(curve["value"]), np.log(curve[column]))
    return line.slope, line.stderr * stats.t.ppf(0.975, len(curve) - 2)


def _slope_cell(curve, column="excess_risk"):
    return "{:.2f} ± {:.2f}".format(*slope(curve, column))


def _ends(curve):
    means = curve.groupby("value")["excess_risk"].mean()
    return f"{means.iloc[0]:.3f} to {means.iloc[-1]:.3f}"


def _rate_curves(rows):
    """Each curve's condition, model, bound's slope and rows."""
    for variant, curve in rows.groupby("variant", sort=False):
        condition, name = variant.split(": ")
        yield condition, name, -rate_exponent(MODELS[name], margin=condition == "margin"), curve


def rate_table(rows):
    header = ["(p, K*)", "condition", "excess risk", "its slope", "bound's", "log-loss's slope"]
    lines = []
    for condition, model, bound, curve in _rate_curves(rows):
        slopes = [_slope_cell(curve), f"{bound:.2f}", _slope_cell(curve, "excess_log_loss")]
        lines.append([model, condition, _ends(curve), *slopes])
    return header, lines


def parts_table(rows):
    means = rows.groupby(["variant", "value"], sort=False).mean(numeric_only=True)
    columns = [*PARTS, "excess_log_loss", "rademacher"]
    header = ["setting", *PARTS.values(), "excess log-loss", "Rademacher complexity"]
    lines = [
        [f"`{name}={value}`", *(f"{figure:.3f}" for figure in figures)]
        for (name, value), *figures in means[columns].itertuples()
    ]
    return header, lines


def tokens_table(rows):
    header = ["model: tokens", "excess risk", "its slope"]
    curves = rows.groupby("variant", sort=False)
    lines = [[name, _ends(curve), _slope_cell(curve)] for name, curve in curves]
    return header, lines


def choices_table(rows):
    by_setting = rows.groupby(["variant", "value"], sort=False)
    means = by_setting[["excess_risk", "excess_log_loss"]].mean()
    header = ["setting", "excess risk", "excess log-loss"]
    lines = [
        [f"`{name}={value}`", f"{risk:.3f}", f"{log_loss:.3f}"]
        for (name, value), risk, log_loss in means.itertuples()
    ]
    return header, lines


def cost_table(rows):
    best = 1000 * rows.groupby(["variant", "value"], sort=False)["seconds"].min().unstack()
    header = ["networks", "64 tokens", "256 tokens", "ratio"]
    lines = [
        [n_networks, f"{short:.0f} ms", f"{long:.0f} ms", f"{long / short:.1f}"]
        for n_networks, short, long in best.itertuples()
    ]
    return header, lines


def rate_plot(rows):
    figure, (general, margin, slopes) = _panels(
        [*CONDITIONS.values(), "slopes, with 95% intervals"]
    )
    for condition, name, bound, curve in _rate_curves(rows):
        axes = margin if condition == "margin" else general
        colour = _draw(axes, curve, name, "excess_risk")
        axes.set(xscale="log", yscale="log", xlabel="training rows n", ylabel="excess risk")
        shift = 0.002 * (list(MODELS).index(name) - 2)  # to part models with equal exponents
        marker = "s" if condition == "margin" else "o"
        slopes.errorbar(shift - bound, *slope(curve), fmt=marker, color=colour, capsize=2)
    figure.legend(*general.get_legend_handles_labels(), loc="outside lower center", ncols=5)
    slopes.plot([0, 0.35], [0, -0.35], "k--", label="the bound")
    slopes.plot([], [], "ko", label="one posterior")
    slopes.plot([], [], "ks", label="margin")
    slopes.legend(loc="lower right", fontsize="small")
    slopes.set(xlabel="rate_exponent", ylabel="measured slope")
    return figure


def parts_plot(rows):
    by_setting = rows.groupby("variant", sort=False)
    figure, panels = _panels([f"against {name}" for name, _ in by_setting])
    for axes, (name, curve) in zip(panels, by_setting, strict=True):
        for column, label in PARTS.items():
            _draw(axes, curve, label, column)
        axes.set(xscale="log", xlabel=name)
    panels[0].set_ylabel("logistic loss")
    panels[0].legend(fontsize="small")
    return figure


def _panels(titles):
    figure = Figure(figsize=(3.6 * len(titles), 3.6), layout="constrained")
    panels = figure.subplots(1, len(titles))
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title(title)
        axes.grid(alpha=0.3)
    return figure, panels


def _draw(axes, curve, label, column):
    """The seeds' mean as a line and their range as a band. Returns the colour."""
    summary = curve.groupby("value")[column].agg(["mean", "min", "max"])
    (line,) = axes.plot(summary.index, summary["mean"], "o-", markersize=4, label=label)
    colour = line.get_color()
    axes.fill_between(summary.index, summary["min"], summary["max"], color=colour, alpha=0.15, lw=0)
    return colour


# By the name of the study. A table's function returns its header and its lines.
TABLES = {
    "rate": rate_table,
    "parts": parts_table,
    "tokens": tokens_table,
    "choices": choices_table,
    "cost": cost_table,
}
PLOTS = {"rate": rate_plot, "parts": parts_plot}
