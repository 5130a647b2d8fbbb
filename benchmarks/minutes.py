"""Draw docs/minutes.png from minutes.csv, which lists the runs of docs/results.md."""

import csv
from pathlib import Path

from matplotlib.figure import Figure

HERE = Path(__file__).parent

runs = list(csv.DictReader((HERE / "minutes.csv").read_text(encoding="utf-8").splitlines()))
titles, networks = (list(dict.fromkeys(run[key] for run in runs)) for key in ("data", "network"))
figure = Figure(figsize=(3.4 * len(titles), 3.2), layout="constrained")
for axes, title in zip(figure.subplots(1, len(titles)), titles, strict=True):
    for network, marker in zip(networks, "os^v", strict=True):
        own = [run for run in runs if (run["data"], run["network"]) == (title, network)]
        minutes, dice = ([float(run[key]) for run in own] for key in ("core_minutes", "dice"))
        axes.plot(minutes, dice, marker=marker, label=network)
    axes.set(title=title, xlabel="Minutes x cores", ylabel="Dice", xlim=(0, None))
    axes.spines[["top", "right"]].set_visible(False)
figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(networks))
figure.savefig(HERE.parent / "docs/minutes.png", dpi=100)
