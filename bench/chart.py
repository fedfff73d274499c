"""The latencies as a picture."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.results import Results
from bench.runtimes import OURS, RUNTIMES
from bench.tables import figure, threads_label

OUR_COLOUR = "#d9730d"
PEER_COLOURS = ("#4c6a92", "#a9b8cc", "#5f8f7b", "#b5cdbf", "#8a7ca8")


def draw(results: Results, path: Path) -> None:
    """One panel for each number of threads."""
    thread_counts = list(results.limits_by_threads)
    height = 1.4 + 0.13 * len(results.by_model) * (len(results.runtimes) + 1)
    canvas = Figure((1.5 + 4.5 * len(thread_counts), height), dpi=130, layout="constrained")
    panels = canvas.subplots(1, len(thread_counts), sharey=True, squeeze=False)[0]
    for panel, threads in zip(panels, thread_counts, strict=True):
        _draw_panel(panel, results, threads)
    panels[0].set_yticks(range(len(results.by_model)), list(results.by_model))
    panels[0].invert_yaxis()
    handles, labels = panels[0].get_legend_handles_labels()
    canvas.legend(handles, labels, loc="outside upper center", ncols=len(labels), frameon=False)
    note = f"Latency: shorter is better, and each model has its own scale.\n{results.machine}"
    canvas.supxlabel(note, fontsize=8, color="dimgray")
    canvas.savefig(path)


def _draw_panel(panel: Axes, results: Results, threads: int) -> None:
    rows = list(results.by_model.values())
    slowest = [max(e.by_threads[threads].seconds for e in row.by_runtime.values()) for row in rows]
    thickness = 0.8 / len(results.runtimes)
    peer_colours = iter(PEER_COLOURS)
    for index, runtime in enumerate(results.runtimes):
        entries = [row.by_runtime.get(runtime) for row in rows]
        seconds = [entry.by_threads[threads].seconds if entry else 0 for entry in entries]
        bars = panel.barh(
            [place - 0.4 + (index + 0.5) * thickness for place in range(len(rows))],
            [own / most for own, most in zip(seconds, slowest, strict=True)],
            0.9 * thickness,
            color=OUR_COLOUR if runtime == OURS else next(peer_colours),
            label=RUNTIMES[runtime].title,
        )
        labels = [f"{figure(own * 1e3)} ms" if own else "does not convert" for own in seconds]
        panel.bar_label(bars, labels, padding=3, size=7)
    panel.vlines(
        [results.floor_seconds(row, threads) / s for row, s in zip(rows, slowest, strict=True)],
        [place - 0.44 for place in range(len(rows))],
        [place + 0.44 for place in range(len(rows))],
        colors="black",
        linestyles="dotted",
        label="Floor of direct methods",
    )
    panel.set(title=threads_label(threads), xlim=(0, 1.18), xticks=[])
    panel.tick_params(left=False)
    panel.spines[["top", "right", "bottom"]].set_visible(False)
