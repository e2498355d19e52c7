"""A plot and Markdown tables for each theory study. Lines are means, bands the seeds' range."""

import numpy as np
import pandas as pd
from markdown_table import markdown_table
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter
from theory_studies import PRESETS, PROBLEM

from sktransformer.metrics import rate_exponent

LABELS = {
    "paper": "paper preset",
    "practical": "practical preset",
    "neighbours": "nearest neighbours",
    "mlp": "MLP",
}


def report(results_path, image_folder, studies, seeds):
    """Print each study's table, and save its plot as theory_<study>.png."""
    results = pd.read_csv(results_path, dtype={"variant": str})
    image_folder.mkdir(parents=True, exist_ok=True)
    for study in studies:
        rows = results[(results["study"] == study) & results["seed"].isin(seeds)]
        if rows.empty:
            print(f"\nNo results yet for the study {study}.")
            continue
        print(f"\n### {study.capitalize()}\n")
        REPORTS[study](rows).savefig(image_folder / f"theory_{study}.png", dpi=130)


def _rate(rows):
    constraints = [(PROBLEM["smoothness"], PROBLEM["order"])]
    figure, panels = _panels(["noisy labels", "margin condition: noise-free labels"])
    for axes, variant in zip(panels, ["general", "margin"], strict=True):
        panel = rows[rows["variant"] == variant]
        for model, curve in panel.groupby("model", sort=False):
            _draw(axes, curve, f"{LABELS[model]}, slope {_slope(curve):.2f}")
        # The bound's constant is unknown, so only this line's slope means anything.
        exponent = rate_exponent(constraints, margin=variant == "margin")
        means = panel.groupby("value")["excess_risk"].mean()
        n = means.index.to_numpy()
        bound = 1.3 * means.max() * (n / n.min(initial=np.inf)) ** -exponent
        axes.plot(n, bound, "k--", label=f"bound's slope {-exponent:.2f} (height arbitrary)")
        _label_learning_curves(axes)
    _print_learning_curves(rows, "bound")
    return figure


def _tokens(rows):
    models = rows["model"].unique()
    figure, panels = _panels([LABELS[model] for model in models], width=3.2)
    for axes, model in zip(panels, models, strict=True):
        for n_tokens, curve in rows[rows["model"] == model].groupby("variant", sort=False):
            _draw(axes, curve, f"{n_tokens} tokens, slope {_slope(curve):.2f}")
        _label_learning_curves(axes)
    _print_learning_curves(rows, "tokens")
    return figure


def _networks(rows):
    figure, panels = _panels([LABELS[preset] for preset in PRESETS])
    table = []
    for axes, preset in zip(panels, PRESETS, strict=True):
        curve = rows[rows["model"] == preset]
        means = curve.groupby("value").mean(numeric_only=True)
        per_row = means["n_parameters"] / means["n_rows"]
        _draw(axes, curve, "test", "test_error")
        _draw(axes, curve, "training", "training_error")
        bayes_error = (curve["test_error"] - curve["excess_risk"]).mean()
        axes.axhline(bayes_error, color="k", linestyle="--", label="Bayes classifier")
        axes.set(xscale="log", xlabel="networks K (parameters per row)", ylabel="error")
        axes.set_xticks(per_row.index, [f"{k:g}\n({ratio:,.0f})" for k, ratio in per_row.items()])
        axes.minorticks_off()
        axes.legend(fontsize="small")
        for k, errors in means[["training_error", "test_error"]].iterrows():
            table.append([LABELS[preset], f"{k:g}", f"{per_row[k]:,.0f}", *_cells(errors)])
    print(markdown_table(["", "K", "parameters per row", "training error", "test error"], table))
    return figure


def _regime(rows):
    rows = rows.assign(gap=rows["test_loss"] - rows["training_loss"])
    titles = {"excess_risk": "excess risk", "n_in_use": "networks with weight"}
    titles |= {"gap": "test loss less training loss"}
    figure, panels = _panels(titles.values(), width=3.5, sharey=False)
    for axes, column in zip(panels, titles, strict=True):
        for radius, curve in rows.groupby("variant", sort=False):
            _draw(axes, curve, f"radius {radius}", column)
        axes.set(xscale="log", xlabel="networks K", ylim=(0, None))
    panels[0].legend(fontsize="small")
    for column, title in (titles | {"fit_seconds": "seconds"}).items():
        means = rows.pivot_table(column, index="variant", columns="value")
        table = [[f"radius {radius}", *_cells(values)] for radius, values in means.iterrows()]
        print(markdown_table([f"{title} at K =", *(f"{k:g}" for k in means)], table), "\n")
    return figure


def _regression(rows):
    figure, (axes,) = _panels(["the regressor"], width=5.5)
    for model, curve in rows.groupby("model", sort=False):
        _draw(axes, curve, f"{LABELS[model]}, slope {_slope(curve):.2f}")
    _label_learning_curves(axes)
    axes.set_ylabel("squared L2 error")
    _print_learning_curves(rows, "")
    return figure


def _constraints(rows):
    figure, panels = _panels(["truncation", "distance from the starting weights"])
    for axes, name in zip(panels, ["beta", "radius"], strict=True):
        panel = rows[rows["variant"] == name]
        for model, curve in panel.groupby("model", sort=False):
            _draw(axes, curve, LABELS[model])
        means = panel.pivot_table("excess_risk", index="model", columns="value")
        ticks = [f"{value:g}" for value in means]
        axes.set_xscale("symlog", linthresh=0.1, linscale=0.5)
        axes.set_xticks(means.columns, ticks)
        axes.set(xlabel=name, ylabel="excess risk")
        axes.legend(fontsize="small")
        table = [[LABELS[model], *_cells(risks)] for model, risks in means.iterrows()]
        print(markdown_table([f"excess risk at {name} =", *ticks], table), "\n")
    return figure


def _attention(rows):
    figure, panels = _panels([LABELS[preset] for preset in PRESETS])
    for axes, preset in zip(panels, PRESETS, strict=True):
        for kind, curve in rows[rows["model"] == preset].groupby("variant", sort=False):
            _draw(axes, curve, kind)
        _label_learning_curves(axes)
    _print_learning_curves(rows, "attention")
    return figure


def _panels(titles, width=4.6, sharey=True):
    figure = Figure(figsize=(width * len(titles), 3.8), layout="constrained")
    panels = figure.subplots(1, len(titles), sharey=sharey, squeeze=False)[0]
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title(title)
        axes.grid(alpha=0.3)
    return figure, panels


def _draw(axes, curve, label, column="excess_risk"):
    summary = curve.groupby("value")[column].agg(["mean", "min", "max"])
    (line,) = axes.plot(summary.index, summary["mean"], "o-", markersize=4, label=label)
    axes.fill_between(
        summary.index, summary["min"], summary["max"], color=line.get_color(), alpha=0.15, lw=0
    )


def _label_learning_curves(axes):
    axes.set(xscale="log", yscale="log", xlabel="training rows n", ylabel="excess risk")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())
    axes.label_outer()
    axes.legend(fontsize="small")


def _slope(curve):
    """The least-squares slope of the log of the mean excess risk against log n."""
    means = curve.groupby("value")["excess_risk"].mean()
    return np.polyfit(np.log(means.index), np.log(means), 1)[0] if len(means) > 1 else np.nan


def _print_learning_curves(rows, variant_title):
    sizes = np.unique(rows["value"])
    table = []
    for (model, variant), curve in rows.groupby(["model", "variant"], sort=False):
        means = curve.groupby("value")["excess_risk"].mean().reindex(sizes)
        slopes = [_slope(one_seed) for _, one_seed in curve.groupby("seed")]
        spread = f"{_slope(curve):.2f} ({min(slopes):.2f} to {max(slopes):.2f})"
        table.append([LABELS[model], variant, *_cells(means), spread])
    header = ["excess risk", variant_title, *(f"n = {n:g}" for n in sizes), "slope (seeds' range)"]
    print(markdown_table(header, table))


def _cells(values):
    return ["" if np.isnan(value) else f"{value:.3f}" for value in values]


REPORTS = {
    "rate": _rate,
    "tokens": _tokens,
    "regime": _regime,
    "regression": _regression,
    "networks": _networks,
    "constraints": _constraints,
    "attention": _attention,
}
