"""The manual's tables. Each public function takes the `Results`, and returns a frame."""

import pandas as pd

from ..data.suites import CATALOGUE, LOG_LINK_LOSSES
from ..peers.series import SCIKIT_LEARN
from .recorded import PARTS, geometric_mean, published, selection_ratios, within

LARGE_TABLE_ROWS = 5000  # these get a line of their own, since small sets outnumber them
TABLE_PEERS = {
    "bagged catboost": "bagged CatBoost",
    "catboost": "CatBoost",
    "autogluon": "AutoGluon",
}
TABLE_PARTS = ["tables", "regression", "field, not split by time", "field, split by time"]
SELECTION_SUITES = [
    "tables",
    "regression",
    "field",
    "histories",
    "series",
    "classic",
    "symbols",
    "text",
]
SERIES_PEERS = {"MR-Hydra": "MultiRocket-Hydra", "ROCKET": "ROCKET", "HC2": "HIVE-COTE 2"}


def _summary(ratios):
    return {
        "lower on": f"{(ratios < 1).sum()} of {len(ratios)}",
        "median": ratios.median(),
        "geometric mean": geometric_mean(ratios),
        "worst": f"{ratios.max():.3f} ({ratios.idxmax()})",
    }


def _frame(lines, name):
    """From a dict of cells for each line. `name` heads the first column."""
    return pd.DataFrame.from_dict(lines, orient="index").rename_axis(name)


def _columns(results, column, **models):
    """One figure of several models, side by side. Each keyword is a title."""
    return pd.DataFrame({title: results[model][column] for title, model in models.items()})


def _tenths(values):
    return values.map("{:.1f}".format, na_action="ignore")


def headline(results):
    """For the README."""
    comparisons = [
        ("tables", "bagged catboost", ["tables", "regression", "arena"]),
        ("tables", "catboost", ["tables"]),
        ("tables", "autogluon", ["tables"]),
        ("regression tables", "catboost", ["regression"]),
        ("tables with many levels, groups or columns", "catboost", ["field, not split by time"]),
        ("tables split by time", "catboost", ["field, split by time"]),
        ("histories", "catboost", ["histories"]),
    ]
    lines = {}
    for data, peer, parts in comparisons:
        ratios = within(results.ratio("ours", peer), *parts)
        times = within(results.time_ratio("ours", peer), *parts)
        lines[f"{len(ratios)} {data}"] = {
            "peer": TABLE_PEERS[peer],
            "our loss is lower on": str((ratios < 1).sum()),
            "median ratio of losses": f"{ratios.median():.2f}",
            "worst": f"{ratios.max():.2f}",
            "median ratio of fit times": f"{times.median():.2f}",
        }
    return _frame(lines, "data")


def summary(results):
    lines = {}
    for part in PARTS:
        if part == "series":  # these have other peers
            continue
        for peer, title in TABLE_PEERS.items():
            ratios = within(results.ratio("ours", peer), part)
            if ratios.empty:
                continue
            line = _summary(ratios)
            times = within(results.time_ratio("ours", peer), part)
            if not times.empty:
                line["time"] = f"{geometric_mean(times):.2f}"
                line["worst time"] = f"{times.max():.1f}"
            lines[f"{part}, over {title}"] = line
    ratios = within(results.ratio("ours", "catboost"), "tables")
    is_large = CATALOGUE.train[ratios.index] >= LARGE_TABLE_ROWS
    lines[f"tables from {LARGE_TABLE_ROWS:,} rows, over CatBoost"] = _summary(ratios[is_large])
    return _frame(lines, "our loss on")


def _beside_catboost(results, *parts, **others):
    table = _columns(results, "loss", loss="ours", CatBoost="catboost", **others)
    table.insert(0, "training rows", CATALOGUE.train)
    table["ratio to CatBoost"] = results.ratio("ours", "catboost")
    table["seconds"] = _tenths(results["ours"].seconds)
    table["CatBoost's seconds"] = _tenths(results["catboost"].seconds)
    return within(table.dropna(subset="loss"), *parts).sort_values("ratio to CatBoost")


def tables(results):
    others = {"bagged CatBoost": "bagged catboost", "AutoGluon": "autogluon"}
    table = _beside_catboost(results, "tables", **others)
    accuracies = _columns(results, "accuracy", **{"accuracy": "ours", "CatBoost's": "catboost"})
    return table.join(accuracies)


def regression(results):
    return _beside_catboost(results, "regression", **{"bagged CatBoost": "bagged catboost"})


def arena(results):
    table = _columns(results, "loss", loss="ours", **{"bagged CatBoost": "bagged catboost"})
    table["ratio"] = results.ratio("ours", "bagged catboost")
    table["seconds"] = _tenths(results["ours"].seconds)
    table["its seconds"] = _tenths(results["bagged catboost"].seconds)
    return within(table, "arena")


def stored_rows(results):
    """The defaults, over the same with ``store_rows=True``."""
    lines = {}
    for part in "tables", "regression":
        ratios = within(results.ratio("ours", "stored rows"), part)
        if ratios.empty:
            continue
        line = _summary(ratios)
        for title, column in (
            ("fit time", "seconds"),
            ("batch time", "ms in batch"),
            ("size", "megabytes"),
        ):
            line[title] = (
                f"{within(results.time_ratio('ours', 'stored rows', column), part).median():.2f}"
            )
        lines[part] = line
    return _frame(lines, "suite")


def field(results):
    return _beside_catboost(results, "field, not split by time")


def labels_and_histories(results):
    return _beside_catboost(results, "several labels", "histories")


def by_time(results):
    table = _beside_catboost(results, "field, split by time", **{"a constant": "constant"})
    table.insert(2, "loss over our estimate", results["ours"].loss / results["ours"].estimate)
    return table


def deviance(results):
    peers = {"CatBoost": "catboost log link", "histogram boosting": "boosting log link"}
    table = _columns(results, "loss", deviance="log link", **peers).dropna()
    table["ratio to the better"] = table.deviance / table[list(peers)].min(axis=1)
    table[["deviance", *peers]] = table[["deviance", *peers]].map("{:.4g}".format)
    table.insert(0, "loss", pd.Series(LOG_LINK_LOSSES))
    table.loc["geometric mean", "ratio to the better"] = geometric_mean(table.iloc[:, -1])
    return table


def uncertainty(results):
    ours = results["ours"]
    mapie = results["mapie"]
    table = {
        "coverage": ours.coverage,
        "MAPIE's": mapie.coverage,
        "interval score over MAPIE's": ours["interval score"] / mapie["interval score"],
        "pinball loss over CatBoost's": results.ratio("quantiles", "catboost quantiles"),
        "time over one quantile's": results.time_ratio("quantiles", "median"),
    }
    return within(pd.DataFrame(table).dropna(subset="coverage"), *TABLE_PARTS).rename_axis("set")


def series(results):
    ours = within(results["ours"], "series")
    table = ours.accuracy.to_frame("sktransformer").join(published("accuracy")[list(SERIES_PEERS)])
    table = table.rename(columns=SERIES_PEERS)
    is_univariate = CATALOGUE["shape"][table.index].str.endswith(" x 1")
    means = {
        "**mean, univariate**": table[is_univariate].mean(),
        "**mean, others**": table[~is_univariate].mean(),
    }
    return pd.concat([table, _frame(means, "set")])


def series_regression(results):
    table = published("rmse").join(results["ours"].loss.rename("sktransformer"))
    table = table[["sktransformer", "FreshPRINCE", "ROCKET", "DrCIF", "MultiROCKET", "InceptionT"]]
    return table.map("{:.4f}".format).rename_axis("RMSE")


def text(results):
    peers = {"TF-IDF": "tfidf", "paper preset": "paper"}
    table = _columns(results, "accuracy", sktransformer="ours", **peers)
    return table.reindex(CATALOGUE.index[CATALOGUE.suite.isin(["symbols", "text"])].rename("set"))


def classic(results):
    table = _columns(results, "accuracy", sktransformer="ours", **{"paper preset": "paper"})
    peers = _columns(results, "accuracy", **{name: name for name in SCIKIT_LEARN})
    table["best of scikit-learn"] = peers.max(axis=1)
    losses = {"our log-loss": "ours", "the paper preset's": "paper"}
    table = table.join(_columns(results, "loss", **losses))
    return table.reindex(CATALOGUE.index[CATALOGUE.suite == "classic"]).rename_axis("set")


def worth():
    """The loss without each kind, over that with it."""
    table = _by_suite(selection_ratios().filter(regex="^without "))
    return table.rename(index=lambda name: name.removeprefix("without ")).rename_axis("without")


def constants():
    """The loss with one constant of the outer weights changed, over that with the defaults."""
    table = _by_suite(selection_ratios().filter(like=" = "))
    return table.rename(index="`{}`".format).rename_axis("change")


def _by_suite(ratios):
    means = ratios.groupby(CATALOGUE.suite[ratios.index]).agg(geometric_mean).T
    return means.reindex(columns=[suite for suite in SELECTION_SUITES if suite in means])


def credits(results):
    """Sets with one credit share a line. The series' archives are named without their subjects."""
    sources = CATALOGUE.credit.where(
        ~CATALOGUE.suite.str.startswith("series"),
        CATALOGUE.credit.str.replace(r" \(.*\)$", "", regex=True),
    )
    names = CATALOGUE.index.to_series().groupby(sources, sort=False).agg(", ".join)
    return pd.DataFrame({"by": names.index}, pd.Index(names, name="sets"))
