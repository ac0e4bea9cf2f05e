"""Which colour, line style and marker each curve gets, and the legend that says so."""

import textwrap
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from agentnet.errors import InputError
from agentnet.figure_style import COLOURS, literal, panels, shortened
from agentnet.results.groups import Group, varying_keys
from agentnet.sweep.labels import label, spelled

_STYLES = ("-", (0, (3.5, 1.3)), (0, (1, 1)), (0, (4, 1, 1, 1)), (0, (3, 1, 1, 1, 1, 1)))
MARKERS = "osD^vP<>"
_LABEL_WIDTH, _LONGEST_LABEL = 80, 320
# Up to this many curves are as easily told apart by colour alone.
_FEW = 4


@dataclass(frozen=True)
class Layout:
    """The swept keys that a user gave to colours, line styles and panels, and what to add."""

    colour: str | None = None
    style: str | None = None
    panels: str | None = None
    markers: bool = False
    fit: bool = False

    def spelled(self, groups: Sequence[Group]) -> "Layout":
        swept = list(dict.fromkeys(key for group in groups for key in group.settings))
        given = {"colour": self.colour, "style": self.style, "panels": self.panels}
        keys: dict[str, Any] = {
            name: spelled(key, swept, f"--{name}") for name, key in given.items() if key
        }
        return replace(self, **keys)


def colours(count: int) -> list[Any]:
    if count <= len(COLOURS):
        return list(COLOURS[:count])
    return list(matplotlib.colormaps["viridis"](np.linspace(0, 0.9, count)))


def named(group: Group, keys: Sequence[str | None]) -> str:
    return label({key: group.settings[key] for key in keys if key and key in group.settings})


class Looks:
    """For a whole figure, so that a setting looks the same in each panel.

    The keys in `along` vary within a line.
    """

    def __init__(
        self, groups: Sequence[Group], layout: Layout | None = None, along: Sequence[str] = ()
    ) -> None:
        self.groups = groups
        self.layout = layout or Layout()
        keys = [it for it in varying_keys(groups) if it not in (*along, self.layout.panels)]
        self._colour, self._style = _shared_out(groups, keys, self.layout, choose=bool(layout))
        # Otherwise each group has a colour and an entry of its own.
        self.by_key = bool(along or self._style or self.layout.panels or self.layout.colour)
        self._colours = list(dict.fromkeys(map(self._colour_name, groups)))
        self._styles = list(dict.fromkeys(named(group, self._style) for group in groups))
        if len(self._styles) > len(_STYLES):
            raise InputError(
                f"{' and '.join(self._style)} would need {len(self._styles)} line styles, and "
                f"there are {len(_STYLES)}. Use --panels, --where or --best"
            )

    @property
    def has_styles(self) -> bool:
        return len(self._styles) > 1

    def _colour_name(self, group: Group) -> str | int:
        return named(group, self._colour) if self.by_key else id(group)

    def of(self, group: Group) -> dict[str, Any]:
        """Keywords for `Axes.plot`."""
        style = self._styles.index(named(group, self._style))
        look = self._coloured(self._colours.index(self._colour_name(group)))
        return look | {"linestyle": _STYLES[style]}

    def _coloured(self, at: int) -> dict[str, Any]:
        look = {"color": colours(len(self._colours))[at]}
        if self.layout.markers:
            look |= {"marker": MARKERS[at % len(MARKERS)], "markersize": 4, "mfc": "white"}
        return look

    def explain(self, axes: Axes) -> None:
        """Add the legend's entries, as lines without points."""

        def entry(text: str, **look: Any) -> None:
            axes.plot([], [], label=text or None, **look)

        if self.by_key:
            for at, name in enumerate(self._colours):
                entry(_wrapped(str(name)), **self._coloured(at))
            for name, style in zip(self._styles, _STYLES, strict=False):
                entry(_wrapped(name), color="#555555", linestyle=style)
            return
        for group in self.groups:
            remarks = group.caption.removeprefix(group.label)
            quiet = len(self.groups) == 1 and not remarks
            entry("" if quiet else _wrapped(group.label, remarks), **self.of(group))
        if tuned := dict.fromkeys(key for group in self.groups for key in group.tuned):
            entry(f"(best {literal(', '.join(it.rpartition('.')[2] for it in tuned))})", ls="")


def _shared_out(
    groups: Sequence[Group], keys: list[str], layout: Layout, *, choose: bool
) -> tuple[list[str], list[str]]:
    """The keys that colour shows, and those that line style shows."""
    rest = [key for key in keys if key not in (layout.colour, layout.style)]
    if layout.colour and layout.style and rest:
        raise InputError(
            f"curves that differ only in {' or '.join(rest)} would look alike. "
            "Use --panels, --where or --best, or leave out --style"
        )
    if layout.style:
        return [layout.colour] if layout.colour else rest, [layout.style]
    if layout.colour:
        return [layout.colour], rest
    counts = {key: len({named(group, [key]) for group in groups}) for key in keys}
    lines = len({named(group, keys) for group in groups})
    if choose and len(keys) == 2 and lines > max(_FEW, sum(counts.values())):
        more, fewer = sorted(keys, key=lambda key: -counts[key])
        if counts[fewer] <= len(_STYLES):
            return [more], [fewer]
    return keys, []


def _wrapped(name: str, remarks: str = "") -> str:
    """Wrapped rather than cut, since the end is what tells a sweep's inner values apart."""
    text = literal(shortened(name, _LONGEST_LABEL) + remarks)
    return textwrap.fill(text, _LABEL_WIDTH, drop_whitespace=False)


def panel_size(count: int) -> tuple[float, float]:
    return (5.4, 3.5) if count == 1 else (3.9, 3.1)


def laid_out(
    groups: Sequence[Group], metrics: Sequence[str], key: str | None
) -> tuple[Figure, list[tuple[Axes, str, str, list[Group]]]]:
    """A panel for each metric and each value of `key`: its axes, metric, title and groups."""
    parts: dict[str, list[Group]] = {}
    # A variant that lacks the key belongs in every panel.
    for name in dict.fromkeys(filter(None, (named(it, [key]) for it in groups))) or [""]:
        parts[name] = [it for it in groups if named(it, [key]) in (name, "")]
    count = len(metrics) * len(parts)
    columns = len(parts) if min(len(metrics), len(parts)) > 1 else 2 if key and count == 4 else 3
    figure, grid = panels(count, columns, panel_size(count))
    contents = [(metric, *part) for metric in metrics for part in parts.items()]
    return figure, [(axes, *content) for axes, content in zip(grid, contents, strict=True)]


def add_legend(figure: Figure, size: tuple[float, float] | None = None) -> None:
    """One legend under all panels, in as many columns as fit. Without `size`, the figure grows."""
    if size:
        figure.set_size_inches(size)
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        for handle, text in zip(*axes.get_legend_handles_labels(), strict=True):
            entries.setdefault(text, handle)
    if not entries:
        return
    labels = sorted(entries, key=lambda it: it.startswith(("theory", "fitted")))
    handles = [entries[it] for it in labels]
    width, height = figure.get_size_inches()
    styled = any(getattr(it, "is_dashed", bool)() for it in handles)
    for rows in range(1, len(labels) + 1):
        columns = np.array_split(np.array(labels, object), -(-len(labels) // rows))
        letters = [max(len(line) for it in each for line in it.splitlines()) for each in columns]
        if sum(0.38 + 0.08 * styled + 0.061 * count for count in letters) <= width + 0.1:
            break
    tall = 0.18 * max(sum(len(it.splitlines()) for it in each) for each in columns)
    if not size:
        figure.set_size_inches(width, height + tall)
    elif tall > 0.4 * height:
        warnings.warn(
            f"the legend's {len(labels)} entries leave little room at this size. "
            "Use --colour, --panels, --where or --best, or shorter labels",
            stacklevel=2,
        )
    figure.legend(
        handles,
        labels,
        loc="outside lower center",
        ncols=len(columns),
        handlelength=2.3 if styled else 1.6,
        labelspacing=0.3,
        borderpad=0.1,
    )
