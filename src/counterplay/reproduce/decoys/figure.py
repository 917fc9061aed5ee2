"""A plot like Figure 3 of Osman et al."""

from matplotlib.figure import Figure

from counterplay.core.estimates import Z_95
from counterplay.reproduce.decoys.results import TRANSFORMER, DecoysReproduction
from counterplay.reproduce.saving import svg_of

SCALES = {"quick": " (a quick run)", "hour": " (an hour of CPU)", "full": ""}
MEASURES = (
    ("accuracy", "Accuracy, %", 100),
    ("cross_entropy", "Cross-entropy", 1),
    ("regret_share", "Regret, % of the gain", 100),
)


def by_training_games(result: DecoysReproduction) -> str:
    runs = [run for run in result.runs if (run.experiment, run.name) == ("table 1", TRANSFORMER)]
    published = [row for row in result.published if row.name == TRANSFORMER]
    sizes, trivial = [run.games for run in runs], runs[0].score.mean_mix
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    panels = figure.subplots(1, len(MEASURES))
    for axes, (field, title, unit) in zip(panels, MEASURES, strict=True):
        means, errors = (
            [times * getattr(run.score.model, name) for run in runs]
            for name, times in ((field, unit), (f"{field}_stderr", unit * Z_95))
        )
        axes.errorbar(sizes, means, errors, c="#147256", marker="o", capsize=3, label="ours, 95% interval")
        if hasattr(published[0], field):
            theirs = [unit * getattr(row, field) for row in published]
            label = "published, on another topology"
            axes.plot([row.games for row in published], theirs, "s:", c="#1a5fc4", label=label)
        axes.axhline(unit * getattr(trivial, field), c="#bd3a1c", lw=1, label="always the mean mix")
        if field == "cross_entropy":
            axes.axhline(trivial.least_cross_entropy, c="black", ls="--", lw=1, label="our exact answers")
        axes.set(title=title, xlabel="Training games", xscale="log", ylim=(0, None))
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.minorticks_off()
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*panels[1].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.suptitle(f"{TRANSFORMER}{SCALES[result.scale]}")
    return svg_of(figure)
