"""The diagram of the paper's four steps."""

from matplotlib.axes import Axes

from hem.plots.theme import INK, axes_or_new, themed

_STEPS = {
    "1  Measure": "The variety of\nwords and gestures\ngives HEM",
    "2  Relate": "Do ratings rise\nwith HEM?",
    "3  Compare": "At equal HEM,\nare groups\nrated alike?",
    "4  Predict": "Train a model that\nrates equal HEM\nequally",
}


@themed
def plot_pipeline(ax: Axes | None = None) -> Axes:
    """Draw the steps from raw input to a fair prediction (Figure 1)."""
    ax = axes_or_new(ax, height=1.5)
    for place, (title, text) in enumerate(_STEPS.items()):
        ax.bar(place, 1, width=0.86, color="#F2F7FB", edgecolor=INK, linewidth=0.8)
        ax.text(place, 0.8, title, ha="center", va="center", weight="bold", size=11)
        ax.text(place, 0.38, text, ha="center", va="center", size=9.5)
        if place:
            arrow = {"arrowstyle": "-|>", "color": INK, "shrinkA": 0, "shrinkB": 0}
            ax.annotate("", (place - 0.43, 0.5), (place - 0.57, 0.5), arrowprops=arrow)
    ax.set(xlim=(-0.45, len(_STEPS) - 0.55), ylim=(-0.02, 1.02))
    ax.set_axis_off()
    return ax
