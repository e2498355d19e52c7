"""The speed benchmark's results, as Markdown tables and a plot."""

import csv
from statistics import geometric_mean

from matplotlib.figure import Figure

from .markdown_table import markdown_table

OURS = {"numba": 'engine="numba"', "numpy": 'engine="numpy"', "fit": "the same, through fit"}
PEERS = {"torch": "PyTorch", "torch.compile": "torch.compile", "jax": "JAX"}
LIBRARIES = OURS | PEERS
COLOURS = ["#08519c", "#6baed6", "#c6dbef", "#fdae6b", "#e6550d", "#969696"]
TASKS = {"train": "Training step", "predict": "Prediction"}
ATTENTIONS = {"hardmax": "hard-max", "softmax": "softmax"}
# Each heading's engine, and the peers of which the fastest counts.
RATIOS = {
    "numba against the fastest peer": ("numba", list(PEERS)),
    "numpy against PyTorch": ("numpy", ["torch"]),
    "through fit, against PyTorch": ("fit", ["torch"]),
}


def report(results, plot):
    with results.open(newline="") as file:
        rows = list(csv.DictReader(file))
    runs = {}  # (task, machine) -> (attention, shape) -> library -> row
    for row in rows:
        cases = runs.setdefault((row["task"], row["machine"]), {})
        cases.setdefault((row["attention"], row["shape"]), {})[row["library"]] = row
    for run, cases in runs.items():
        print(f"\n{_title(*run)}: milliseconds, and how many times faster\n\n{_times(cases)}")
        print(f"\n{_title(*run)}: GFLOP/s, and the share of the peak\n\n{_rates(cases)}")
    for machine, peak in sorted({(row["machine"], row["peak_gflops"]) for row in rows}):
        print(f"\nOne core of {machine}. Matrix-product peak: {peak} GFLOP/s.")
    ours = {(row["task"], row["machine"]) for row in rows if row["library"] in OURS}
    _plot({run: runs[run] for run in sorted(ours) if run[0] == "train"} or runs, plot)


def _title(task, machine):
    return f"{TASKS[task]} on {machine.partition(';')[0]}"


def _label(attention, shape, separator=", "):
    size = {"paper": "paper preset", "table": "a table"}.get(shape, f"({shape.replace('x', ', ')})")
    return f"{ATTENTIONS[attention]}{separator}{size}"


def _ratio(entries, engine, peers):
    """None unless both sides were measured."""
    times = [float(entries[peer]["milliseconds"]) for peer in peers if peer in entries]
    if engine not in entries or not times:
        return None
    return min(times) / float(entries[engine]["milliseconds"])


def _times(cases):
    lines = []
    for attention, name in ATTENTIONS.items():
        group = {case: entries for case, entries in cases.items() if case[0] == attention}
        ratios = [[_ratio(e, *sides) for sides in RATIOS.values()] for e in group.values()]
        for (case, entries), pair in zip(group.items(), ratios, strict=True):
            times = [
                f"{float(entries[library]['milliseconds']):.1f}" if library in entries else ""
                for library in LIBRARIES
            ]
            lines.append([_label(*case), *times, *(f"{x:.2f}" if x else "" for x in pair)])
        if len(group) > 1:
            columns = zip(*ratios, strict=True)
            means = [f"**{geometric_mean(x):.2f}**" if all(x) else "" for x in columns]
            lines.append([f"**{name}, geometric mean**", *[""] * len(LIBRARIES), *means])
    return markdown_table(["attention, (l, d)", *LIBRARIES.values(), *RATIOS], lines)


def _rates(cases):
    def cell(row):
        rate = float(row["gflops"])
        return f"{rate:.0f} ({rate / float(row['peak_gflops']):.0%})"

    lines = [
        [_label(*case), *(cell(entries[name]) if name in entries else "" for name in LIBRARIES)]
        for case, entries in cases.items()
    ]
    return markdown_table(["attention, (l, d)", *LIBRARIES.values()], lines)


def _plot(runs, path):
    figure = Figure(figsize=(9, 0.6 + 2.6 * len(runs)), layout="constrained")
    panels = figure.subplots(len(runs), squeeze=False)[:, 0]
    width, legend = 0.8 / len(LIBRARIES), {}
    for axes, (run, cases) in zip(panels, runs.items(), strict=True):
        peak = 0.0
        for place, entries in enumerate(cases.values()):
            for number, (library, name) in enumerate(LIBRARIES.items()):
                if row := entries.get(library):
                    x = place - 0.4 + (number + 0.5) * width
                    legend[name] = axes.bar(x, float(row["gflops"]), width, color=COLOURS[number])
                    peak = max(peak, float(row["peak_gflops"]))
        legend["matrix-product peak"] = axes.axhline(peak, color="black", linestyle=":")
        axes.set_xticks(range(len(cases)), [_label(*case, "\n") for case in cases])
        axes.set(title=_title(*run), ylabel="GFLOP/s on one core")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=3, frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
