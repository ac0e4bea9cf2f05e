"""Metrics as a run goes on: a line and a band for each group of runs."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from agentnet.engine.arrays import Flags, Vector
from agentnet.figure_style import COLOURS, GREY, THEORY, literal, save, shortened, styled
from agentnet.report.fault_shading import shade_faults
from agentnet.report.fits import draw_fit
from agentnet.report.looks import MARKERS, Layout, Looks, add_legend, laid_out, panel_size
from agentnet.report.scales import drawable, set_scale, suits_logarithms
from agentnet.report.theory import rate, step_decay
from agentnet.results.folder import replacing
from agentnet.results.groups import X_AXES, Band, Group, main_metrics
from agentnet.results.result import Result

_MEANINGS = {
    "error": "mean ‖θᵢ − θ*‖²",
    "disagreement": "mean ‖θᵢ − mean θ‖²",
    "worst_error": "max ‖θᵢ − θ*‖²",
    "drift": "‖mean θ − θ*‖²",
    "suboptimality": "f(mean θ) − f*",
    "msf": "metres",
}
_TITLES = {"msf": "mean safe flight"}
_MOST_POINTS = 1000
_BLOWN_UP = 1e9
_MOST_STRAYS = 10
_MARKS = 5
COUNTS = [x for x in X_AXES if x not in ("seconds", "time_ms")]
# Below this share of a curve's peak rounding decides. A squared distance has twice the digits.
_ROUNDING = {"suboptimality": 1e-13, "optimality_gap": 1e-13}
# Curves that are typically closer than this share of the panel's height hide one another.
_HIDDEN = 0.01
# In inches, around a panel.
_LEFT, _RIGHT, _ABOVE, _BELOW, _ABOVE_LEGEND = 0.9, 0.15, 0.38, 0.45, 0.1
_OVER_ANOTHER = (0, (1.5, 1.5))


def curves_figure(
    groups: Sequence[Group],
    metrics: Sequence[str],
    x: str = "round",
    log_x: bool | None = None,
    log_y: bool | None = None,
    layout: Layout = Layout(),  # noqa: B008
) -> Figure:
    """A panel for each metric. Call it, and save the figure, under `styled`."""
    looks = Looks(groups, layout)
    figure, parts = laid_out(groups, metrics, layout.panels)
    for axes, metric, title, own in parts:
        draw_metric(axes, own, metric, x, log_x, log_y, looks)
        if title:
            retitle(axes, title)
    return figure


def draw_metric(
    axes: Axes,
    groups: Sequence[Group],
    metric: str,
    x: str = "round",
    log_x: bool | None = None,
    log_y: bool | None = None,
    looks: Looks | None = None,
) -> None:
    """A scale that is not given is chosen from the data, and from whether the steps decay."""
    looks = looks or Looks(groups)
    # Panels of one metric have the same axes, so the curves of all of them count.
    bands = {id(group): group.band(metric, x) for group in looks.groups}
    sound = _setting_the_scale(looks.groups, list(bands.values()))
    _set_axes(axes, looks.groups, sound, x, log_x, log_y)
    name_metric(axes, metric, groups=groups)
    looks.explain(axes)

    lines = [(it, band, looks.of(it)) for it in groups if (band := bands[id(it)])]
    tame = set(map(id, sound))
    drawn = [_draw_band(axes, band, look) for _, band, look in lines if id(band) in tame]
    if groups[0].baseline:
        axes.axhline(0, color=GREY, linewidth=0.8)
    # What follows may leave the panel.
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
    if not looks.has_styles:
        _uncover(axes, drawn)
    for group, band, look in lines:
        if group.finished and id(band) not in tame:
            _draw_band(axes, band, look)
            xs, ys = _shown(axes, band.x, band.median)
            _mark_end(axes, xs, ys, look["color"])
        elif looks.layout.fit:
            _fit_later_half(axes, band, metric, x, look["color"])
        if not group.baseline:
            _draw_strays(axes, group, metric, x, look)
            if group.finished and x in COUNTS:
                _draw_theory(axes, group, band, metric)
    if looks.by_key:
        every = Group("", [run for group in looks.groups for run in group.runs])
        if lost := every.caption.strip(" ()"):
            axes.plot([], [], "x", color="black", label=lost)
    if x in X_AXES:
        shade_faults(axes, groups, x)


def _set_axes(
    axes: Axes,
    groups: Sequence[Group],
    sound: Sequence[Band],
    x: str,
    log_x: bool | None,
    log_y: bool | None,
) -> None:
    if log_y is None:
        log_y = not groups[0].baseline and suits_logarithms(band.median for band in sound)
    if log_x is None:
        decays = any(step_decay(group.runs[0]) for group in groups)
        log_x = (x not in X_AXES or (log_y and decays)) and suits_logarithms(it.x for it in sound)
    log_y = log_y and any(np.isfinite(drawable(band.median, True)).any() for band in sound)
    log_x = log_x and any((band.x > 0).any() for band in sound)
    set_scale(axes, "x", log_x, counts=x in COUNTS)
    set_scale(axes, "y", log_y)
    axes.set_xlabel(X_AXES.get(x, literal(_plain_name(x))))
    axes.margins(x=0.02)
    for band in sound:
        xs, *heights = _shown(axes, *band)
        for ys in heights:
            axes.update_datalim(np.column_stack([xs, ys]))


def _uncover(axes: Axes, lines: Sequence[Line2D]) -> None:
    """Dot each line that lies on an earlier one, so that both show."""
    if not 1 < len(lines) <= len(COLOURS):
        return
    to_panel = axes.transScale + axes.transLimits
    paths = [to_panel.transform(line.get_xydata()) for line in lines]
    for (_, under), (line, over) in combinations(zip(lines, paths, strict=True), 2):
        # One of them may have stopped a little sooner.
        shared = min(len(under), len(over))
        close = np.hypot(*(under[:shared] - over[:shared]).T) < _HIDDEN
        if close.sum() > 0.7 * len(under):
            line.set_linestyle(_OVER_ANOTHER)


def _setting_the_scale(groups: Sequence[Group], bands: Sequence[Band | None]) -> list[Band]:
    """Runs that blow up, even if they stay finite, set the scale only if there are no others."""
    done = [band for group, band in zip(groups, bands, strict=True) if band and group.finished]
    sizes = [np.nan_to_num(np.abs(band.median)) for band in done]
    # Disagreement may start at 0, so the tamest curve's peak counts as a start too.
    start = max([min(map(np.max, sizes), default=0), *(size[0] for size in sizes)])
    tame = [band for band, size in zip(done, sizes, strict=True) if size.max() / _BLOWN_UP <= start]
    return (tame if start else done) or [band for band in bands if band]


def _plain_name(metric: str) -> str:
    return "squared error" if metric == "error" else _TITLES.get(metric, metric).replace("_", " ")


def name_metric(axes: Axes, metric: str, prefix: str = "", groups: Sequence[Group] = ()) -> None:
    title, meaning = prefix + _plain_name(metric), _MEANINGS.get(metric, "")
    if baselines := {group.baseline.label for group in groups if group.baseline}:
        less = shortened(min(baselines), 30) if len(baselines) == 1 else "the baseline"
        title, meaning = f"{title}, minus {less}", "difference, paired by seed"
    # Only a linear axis may have a factor at its top, which the title must be measured to clear.
    height = 1.0 if axes.get_yscale() == "log" else None
    axes.set_title(literal(title[:1].upper() + title[1:]), y=height)
    axes.set_ylabel(meaning)


def retitle(axes: Axes, title: str) -> None:
    """The metric's name moves from the title to its axis."""
    name = axes.get_title("left").replace(", minus", "\nminus")
    name = name[:1].lower() + name[1:] if name[1:2].islower() else name
    # Final values side by side run down the page, with the metric across it.
    (axes.set_xlabel if axes.yaxis_inverted() else axes.set_ylabel)(name)
    axes.set_title(literal(title), fontsize=9)


def _shown(axes: Axes, x: Vector, *ys: Vector) -> list[Vector]:
    log_x, log_y = axes.get_xscale() == "log", axes.get_yscale() == "log"
    keep: Any = slice(None)
    if len(x) > _MOST_POINTS:
        spaced = (np.geomspace if log_x else np.linspace)(1, len(x), _MOST_POINTS)
        # Each stretch between the points kept also keeps its extremes, so no spike is lost.
        starts = np.unique(spaced.round().astype(int) - 1)
        pieces = np.split(np.nan_to_num(ys[0]), starts[1:])
        extremes = [[piece.argmin(), piece.argmax()] for piece in pieces] + starts[:, None]
        keep = np.union1d(starts, extremes)
    return [drawable(x[keep], log_x), *(drawable(y[keep], log_y) for y in ys)]


def _draw_band(axes: Axes, band: Band, look: dict[str, Any]) -> Line2D:
    colour = look["color"]
    x, median, low, high = _shown(axes, *band)
    # A point between two gaps has no line to show it.
    there = np.pad(np.isfinite(x + median), 1)
    lone = there[1:-1] & ~there[:-2] & ~there[2:]
    (line,) = axes.plot(x, median, **look)
    if "marker" in look and (seen := np.flatnonzero(there[1:-1])).size:
        across = np.log(x[seen]) if axes.get_xscale() == "log" else x[seen]
        # Staggered, so that curves which coincide still show their own.
        stagger = (MARKERS.index(look["marker"]) * 0.382 + 0.3) % 1
        places = across.min() + np.ptp(across) * (np.arange(_MARKS) + stagger) / _MARKS
        line.set_markevery(seen[np.abs(across - places[:, None]).argmin(axis=1)].tolist())
    if lone.any():
        axes.plot(x[lone], median[lone], "o", color=colour)
    if (low < high).any():
        axes.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
    return line


def _draw_strays(axes: Axes, group: Group, metric: str, x: str, look: dict[str, Any]) -> None:
    """Each run that did not finish, with a cross where it diverged, failed or left the panel."""
    colour = look["color"]
    strays = [run for run in group.runs if run.status != "finished"]
    strays = [run for run in strays if metric in run.metrics and x in run.metrics]
    for run in strays[:_MOST_STRAYS]:
        xs, ys = _shown(axes, run.metrics[x], run.metrics[metric])
        axes.plot(xs, ys, color=colour, linestyle=look["linestyle"], linewidth=0.7, alpha=0.7)
        if run.status in ("diverged", "failed"):
            _mark_end(axes, xs, ys, colour)


def _mark_end(axes: Axes, xs: Vector, ys: Vector, colour: Any) -> None:
    """A cross where a curve stops, or last leaves the panel."""
    if not (seen := np.isfinite(xs + ys)).any():
        return
    xs, ys, (bottom, top) = xs[seen], ys[seen], axes.get_ylim()
    inside = np.flatnonzero((bottom <= ys) & (ys <= top))
    end = min(inside[-1] + 1, len(ys) - 1) if inside.size else 0
    place = np.clip(xs[end], *axes.get_xlim()), np.clip(ys[end], bottom, top)
    axes.plot(*place, "x", color=colour, markersize=7, markeredgewidth=1.6, clip_on=False)


def _draw_theory(axes: Axes, group: Group, band: Band, metric: str) -> None:
    """Theory gives a slope and no height, so the line is laid along the curve's later part."""
    law, by_round = rate(group.finished[0], metric), group.band(metric)
    if law is None or by_round is None or axes.get_yscale() != "log":
        return
    if len(by_round.x) != len(band.x):
        return
    usable = np.flatnonzero((by_round.x > 0) & _above_rounding(band, metric))
    if len(usable) < 4:
        return
    shape = law.logarithm(by_round.x[usable])
    height = np.median((np.log(band.median[usable]) - shape)[len(usable) // 2 :])
    with np.errstate(over="ignore"):
        line = np.exp(shape + height)
    axes.plot(*_shown(axes, band.x[usable], line), label=law.label, **THEORY)


def _above_rounding(band: Band, metric: str) -> Flags:
    sizes = np.abs(np.nan_to_num(band.median, posinf=0, neginf=0))
    return np.asarray(sizes > _ROUNDING.get(metric, 1e-26) * sizes.max())


def _fit_later_half(axes: Axes, band: Band, metric: str, x: str, colour: Any) -> None:
    """Of the curve as it is drawn, before rounding takes over."""
    xs = drawable(band.x, axes.get_xscale() == "log")
    ys = drawable(band.median, axes.get_yscale() == "log")
    if (usable := _above_rounding(band, metric) & np.isfinite(xs + ys)).any():
        across = np.log(xs[usable]) if axes.get_xscale() == "log" else xs[usable]
        later = np.abs(across - across[-1]) <= np.abs(across[0] - across[-1]) / 2
        draw_fit(axes, xs[usable][later], ys[usable][later], colour, per_round=x == "round")


def fix_margins(figure: Figure) -> None:
    """For curves at their usual size: measuring the labels takes longer than drawing them."""
    width, height = figure.get_size_inches()
    rows, _ = figure.axes[0].get_gridspec().get_geometry()  # type: ignore[union-attr]
    own_width, own_height = panel_size(len(figure.axes))
    # What the figure has grown by is its legend's.
    legend = height - rows * own_height + _ABOVE_LEGEND * bool(figure.legends)
    figure.set_layout_engine(None)
    figure.subplots_adjust(
        _LEFT / width,
        (legend + _BELOW) / height,
        1 - _RIGHT / width,
        1 - _ABOVE / height,
        wspace=(_LEFT + _RIGHT) / (own_width - _LEFT - _RIGHT),
        hspace=(_ABOVE + _BELOW) / (own_height - _ABOVE - _BELOW),
    )


def draw_curves(folder: Path, groups: Sequence[Group] | None = None, title: str = "") -> None:
    """curves.png: a first look at the run in `folder`, or at the `groups` of a sweep."""
    if groups is None:
        run = Result(folder)
        groups = [Group(run.name, [run])]
    if metrics := main_metrics(groups):
        with styled(), replacing(folder / "curves.png") as file:
            figure = curves_figure(groups, metrics)
            add_legend(figure)
            if title:
                figure.suptitle(title)
            else:
                fix_margins(figure)
            save(figure, file, "png")
