"""An evaluation as tables, and as the counterparts of the thesis's figures 4.1 to 4.4."""

from pathlib import Path
from typing import Any

from streamgen.report import targets, terminal

Row = dict[str, Any]

_RUN_COLUMNS = {
    "method": "method", "generalize": "generalize", "profiles": ">profiles", "compression": ">compression",
    "xie": ">Xie", "nontrivial": ">nontrivial", "nontrivial_leaves": ">of leaves", "hit_rate": ">hit rate",
    "popularity": ">popular", "k_means": ">k-means", "stability": ">stability", "seconds": ">seconds",
}  # fmt: skip
_SWEEP_COLUMNS = {
    "generalize": "generalize", "sample": ">sample", "mu": ">mu", "profiles": ">profiles",
    "compression": ">compression", "xie": ">Xie", "generalizing_seconds": ">generalizing s", "seconds": ">clustering s",
}  # fmt: skip
_COLOURS, _MARKERS = ("#0072b2", "#e69f00", "#009e73"), "os^"


def _table(columns: dict[str, str], rows: list[Row]) -> None:
    def cell(key: str, value: object) -> str:
        return "-" if value is None else f"{value:.2f}" if isinstance(value, float) and key != "mu" else str(value)

    terminal.table(list(columns.values()), ([cell(key, row.get(key)) for key in columns] for row in rows), wide=True)


def show(result: Row) -> None:
    _table(_RUN_COLUMNS, result["runs"])
    if "sweep" in result:
        terminal.say("", f"Sweep, with {result['sweep'][0]['method']}:")
        _table(_SWEEP_COLUMNS, result["sweep"])
    terminal.say(
        "",
        f"{result['sessions']:,} of {result['seen']:,} sessions of several pages on {result['site']} were clustered, "
        f"over {result['urls']:,} URLs.",
        "Higher is better for Xie, nontrivial, hit rate and stability.",
    )


def draw(result: Row, target: str) -> None:
    from matplotlib.figure import Figure  # slow to import

    figure = Figure(figsize=(11, 8), layout="constrained")
    (ratio, validity), (generalizing, clustering) = figure.subplots(2, 2)
    plain, *others = result["sweep"]
    levels = [row for row in others if "mu" not in row]
    samples = [
        [row for row in others if row.get("fraction") == f]
        for f in sorted({row["fraction"] for row in others if "mu" in row})
    ]

    def column(rows: list[Row], key: str) -> list[float]:
        return [float("nan") if row[key] is None else row[key] for row in rows]

    for rows, colour, marker in zip(samples, _COLOURS, _MARKERS, strict=False):  # a small log has fewer sizes
        style = {"color": colour, "marker": marker, "label": f"usage, sample of {rows[0]['sample']:,}"}
        ratio.semilogx(column(rows, "mu"), column(rows, "compression"), **style)
        validity.plot(column(rows, "compression"), column(rows, "xie"), **style)
        clustering.plot(column(rows, "compression"), column(rows, "seconds"), **style)
    for axes, key in ((validity, "xie"), (clustering, "seconds")):
        axes.plot(column(levels, "compression"), column(levels, key), "kx", markersize=9, label="levels 2, 3 and 4")
        axes.axhline(column([plain], key)[0], color="grey", linestyle=":", label="not generalized")
    means = [sum(column(rows, "generalizing_seconds")) / len(rows) for rows in samples]
    generalizing.plot([rows[0]["sample"] for rows in samples], means, "ko-")
    ratio.set(title="4.1  Compression by usage threshold", xlabel="μ", ylabel="compression ratio")
    validity.set(title="4.2  Cluster validity", xlabel="compression ratio", ylabel="Xie index")
    generalizing.set(title="4.3  Time to generalize", xlabel="sessions in the sample", ylabel="seconds", ylim=0)
    clustering.set(title="4.4  Time to cluster", xlabel="compression ratio", ylabel="seconds", ylim=0)
    for axes in (ratio, validity, clustering):
        axes.legend(frameon=False)
    figure.suptitle(f"{plain['method']} on {result['sessions']:,} sessions and {result['urls']:,} URLs")
    kind = Path(target).suffix.lower()[1:]
    with targets.created(target) as file:
        figure.savefig(file, format="svg" if kind == "html" else kind)  # a browser shows SVG as it is
