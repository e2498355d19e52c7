"""The speed benchmark's results, as Markdown tables and a plot."""

import csv
from statistics import geometric_mean

from matplotlib.figure import Figure

from .markdown_table import markdown_table
from .pages import fill_tables, rewrite_page

OURS = {"numba": 'engine="numba"', "numpy": 'engine="numpy"', "fit": "the same, through fit"}
PEERS = {"torch": "PyTorch", "torch.compile": "torch.compile", "jax": "JAX"}
LIBRARIES = OURS | PEERS
COLOURS = ["#08519c", "#6baed6", "#c6dbef", "#fdae6b", "#e6550d", "#969696"]
TASKS = {"train": "Training step", "predict": "Prediction"}
ATTENTIONS = {"hardmax": "hard-max", "softmax": "softmax"}
NAMED_SHAPES = {"paper": "paper preset", "table": "a table"}
# Each heading's engine, and the peers of which the fastest counts.
RATIOS = {
    "numba against the fastest peer": ("numba", list(PEERS)),
    "numpy against PyTorch": ("numpy", ["torch"]),
    "through fit, against PyTorch": ("fit", ["torch"]),
}


def report(results, plot):
    with results.open(newline="") as file:
        rows = list(csv.DictReader(file))
    runs = _group(rows)
    for run, cases in runs.items():
        print(f"\n{_title(*run)}: milliseconds, and how many times faster\n\n{_times(cases)}")
        print(f"\n{_title(*run)}: GFLOP/s, and the share of the peak\n\n{_rates(cases)}")
    for machine, peak in sorted({(row["machine"], row["peak_gflops"]) for row in rows}):
        print(f"\nOne core of {machine}. Matrix-product peak: {peak} GFLOP/s.")

    # The plot shows the training runs in which we took part or, if there are none, every run.
    our_training = [row for row in rows if row["library"] in OURS and row["task"] == "train"]
    plotted = sorted({(row["task"], row["machine"]) for row in our_training}) or runs
    _plot({run: runs[run] for run in plotted}, plot)


def rewrite_manual(results):
    """Put the latest training run into its slot in performance.md."""
    with results.open(newline="") as file:
        runs = _group(row for row in csv.DictReader(file) if row["task"] == "train")
    table = _times([*runs.values()][-1])
    rewrite_page(
        "performance.md",
        lambda text: fill_tables(text, lambda name: table if name == "training" else None),
    )


def _group(rows):
    """Nested dicts: (task, machine) -> (attention, shape) -> library -> row."""
    runs = {}
    for row in rows:
        cases = runs.setdefault((row["task"], row["machine"]), {})
        entries = cases.setdefault((row["attention"], row["shape"]), {})
        entries[row["library"]] = row
    return runs


def _title(task, machine):
    processor, _, _ = machine.partition(";")
    return f"{TASKS[task]} on {processor}"


def _label(attention, shape, separator=", "):
    size = NAMED_SHAPES.get(shape, f"({shape.replace('x', ', ')})")
    return f"{ATTENTIONS[attention]}{separator}{size}"


def _ratio(entries, engine, peers):
    """None unless both sides were measured."""
    times = [float(entries[peer]["milliseconds"]) for peer in peers if peer in entries]
    if engine not in entries or not times:
        return None
    return min(times) / float(entries[engine]["milliseconds"])


def _times(cases):
    lines = []
    for attention in ATTENTIONS:
        by_shape = {shape: entries for (kind, shape), entries in cases.items() if kind == attention}
        lines += _time_lines(attention, by_shape)
    return markdown_table(["attention, (l, d)", *LIBRARIES.values(), *RATIOS], lines)


def _time_lines(attention, by_shape):
    """A line for each shape and, if there are several, one for the means of their ratios."""
    lines = []
    ratios_by_shape = []
    for shape, entries in by_shape.items():
        times = [
            f"{float(entries[library]['milliseconds']):.1f}" if library in entries else ""
            for library in LIBRARIES
        ]
        ratios = [_ratio(entries, engine, peers) for engine, peers in RATIOS.values()]
        ratio_cells = [f"{ratio:.2f}" if ratio else "" for ratio in ratios]
        lines.append([_label(attention, shape), *times, *ratio_cells])
        ratios_by_shape.append(ratios)
    if len(by_shape) > 1:
        columns = zip(*ratios_by_shape, strict=True)
        means = [f"**{geometric_mean(column):.2f}**" if all(column) else "" for column in columns]
        blanks = [""] * len(LIBRARIES)
        lines.append([f"**{ATTENTIONS[attention]}, geometric mean**", *blanks, *means])
    return lines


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
    legend = {}
    for axes, (run, cases) in zip(panels, runs.items(), strict=True):
        legend |= _draw_bars(axes, cases)
        axes.set_xticks(range(len(cases)), [_label(*case, "\n") for case in cases])
        axes.set(title=_title(*run), ylabel="GFLOP/s on one core")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=3, frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def _draw_bars(axes, cases):
    """A group of bars for each case, and a line at the peak. Returns the legend's entries."""
    bar_width = 0.8 / len(LIBRARIES)
    legend = {}
    peak = 0.0
    for place, entries in enumerate(cases.values()):
        for number, (library, name) in enumerate(LIBRARIES.items()):
            if library not in entries:
                continue
            row = entries[library]
            x = place - 0.4 + (number + 0.5) * bar_width
            legend[name] = axes.bar(x, float(row["gflops"]), bar_width, color=COLOURS[number])
            peak = max(peak, float(row["peak_gflops"]))
    legend["matrix-product peak"] = axes.axhline(peak, color="black", linestyle=":")
    return legend
