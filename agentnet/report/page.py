"""The report: one HTML file with no script, which asks for nothing from the network."""

import base64
import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import matplotlib
from matplotlib.figure import Figure

from agentnet.errors import InputError
from agentnet.figure_style import save, styled
from agentnet.inputs.yaml_file import dump_yaml
from agentnet.report.curves import fix_margins
from agentnet.report.figures import check_metrics, draw, write_output, x_axes
from agentnet.report.latex import latex_table
from agentnet.report.subject import Subject
from agentnet.results.groups import (
    X_AXES,
    Group,
    footnotes,
    main_metrics,
    median_text,
    number,
    recorded,
    table_metrics,
    target_costs,
)
from agentnet.results.outcome import TROUBLING
from agentnet.results.result import Result
from agentnet.sweep.labels import label
from agentnet.sweep.results import Run
from agentnet.version import __version__

# A figure takes about half a second, and a page of hundreds is of no use.
_MOST_FACETS = 8
_MOST_PICTURES = 6
_MOST_OTHER_METRICS = 9
_MOST_ROWS = 1000
_MOST_NOTES = 12
# What subgoal transfer draws for itself.
_OWN_FIGURES = ("learning.png", "boards.png")


class Picture(NamedTuple):
    caption: str
    address: str


def write_report(subject: Subject, path: Path, y: Sequence[str] = ()) -> None:
    """The page, or for a .tex file its table of final values. `y` chooses the metrics."""
    check_metrics(subject, y)
    if path.suffix.lower() == ".tex":
        table = latex_table(subject, y or table_metrics(subject.groups))
        write_output(path, table.encode(errors="backslashreplace"))
        return
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out: {path} should end in .html, or in .tex for a table")
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"number": number, "median": median_text, "settings": label}
    page = templates.get_template("report.html").render(_contents(subject, y))
    write_output(path, page.encode(errors="backslashreplace"))


def _contents(subject: Subject, y: Sequence[str]) -> dict[str, Any]:
    runs = subject.runs
    first = next((run for run in runs if run.config), None)
    measured = [name for name in recorded(subject.groups) if name not in X_AXES]
    main = [name for name in y if name in measured] or main_metrics(subject.groups)
    costs = target_costs(subject.groups)
    columns = list(y) or main + costs + [name for name in measured if name not in main]
    others = [name for name in measured if name not in main][:_MOST_OTHER_METRICS]
    facets = [Subject(name, groups) for name, groups in subject.facets().items()]
    drawn = [facet for facet in facets if recorded(facet.groups)][:_MOST_FACETS]
    named = [(_name(group, run), run) for group in subject.groups for run in group.runs]
    return {
        "title": subject.title,
        "version": __version__,
        "statuses": Group("", runs).statuses,
        "facts": _facts(runs),
        "repeated": len(runs) > len(subject.groups),
        "curves": {
            X_AXES[x]: [_curves(it, x, main) for it in drawn if x in recorded(it.groups)]
            for x in (x_axes(subject) if main else [])
        },
        "other_curves": [_curves(facet, "round", others) for facet in drawn if others],
        "facets_left_out": max(len(facets) - _MOST_FACETS, 0),
        "finals": _picture("Final values", draw(subject, "final", y=y))
        if main and len(subject.groups) > 1
        else None,
        "groups": subject.groups,
        "metrics": columns,
        "footnotes": footnotes(subject.groups, columns),
        "choice": subject.notes,
        "warnings": subject.warnings,
        "endings": Group("", Group("", runs).finished).endings,
        "troubling": TROUBLING,
        "main": main,
        "networks": list(_pictures(subject, "network")),
        "policies": list(_pictures(subject, "policy")),
        "activities": list(_pictures(subject, "timeline")),
        "own_figures": list(_own_figures(subject))[:_MOST_PICTURES],
        "timeline": runs[0].timeline[:_MOST_ROWS] if len(runs) == 1 else [],
        "troubled": [(name, run) for name, run in named if "failure" in run.summary][:_MOST_ROWS],
        "notes": _notes(named)[:_MOST_NOTES],
        "runs": named[:_MOST_ROWS],
        "run_count": len(runs),
        "first": first,
        "config": dump_yaml(first.config) if first else "",
    }


def _name(group: Group, run: Result) -> str:
    name = f"{group.label}, {label(group.tuned)}" if group.tuned else group.label
    return f"{name}, seed {run.seed}" if isinstance(run, Run) else name


def _notes(named: list[tuple[str, Result]]) -> list[str]:
    """The most widespread first. A note of only some runs says whose it is."""
    whose: dict[str, list[str]] = {}
    for name, run in named:
        for note in dict.fromkeys(run.summary["notes"]):
            whose.setdefault(note, []).append(name)
    notes = []
    for note, names in sorted(whose.items(), key=lambda item: -len(item[1])):
        more = f" and {len(names) - 1:,} more" * (len(names) > 1)
        notes.append(note if len(names) == len(named) else f"{names[0]}{more}: {note}")
    return notes


def _facts(runs: list[Result]) -> dict[str, str]:
    """What all runs that started have in common."""

    def of(run: Result) -> dict[str, Any]:
        summary = run.summary
        return {
            "agents": summary["agents"],
            "edges": summary["edges"],
            "σ₂": summary["sigma2"],
            "dimension": summary["dimension"],
            "rounds": run.final.get("round"),
            **{f"messages {name.replace('_', ' ')}": n for name, n in summary["messages"].items()},
        }

    facts = [of(run) for run in Group("", runs).finished or runs if "agents" in run.summary]
    return {
        name: number(value)
        for name, value in (facts[0] if facts else {}).items()
        if value and all(each.get(name) == value for each in facts)
    }


def _curves(facet: Subject, x: str, metrics: list[str]) -> Picture:
    shown = [name for name in metrics if name in recorded(facet.groups)]
    figure = draw(facet, "curves", x, shown)
    fix_margins(figure)
    return _picture(facet.title, figure)


def _pictures(subject: Subject, kind: str) -> Iterator[Picture]:
    """Of one run from each group, leaving out pictures that would be the same."""
    seen = set()
    for group in subject.groups:
        run = (group.finished or group.runs)[0]
        looks = repr([run.config.get(key) for key in ("network", "faults")])
        if kind == "network" and looks in seen:
            continue
        try:
            figure = draw(Subject(group.label, [Group(group.label, [run])]), kind)
        except InputError:
            continue
        yield _picture(_name(group, run) if len(subject.runs) > 1 else "", figure)
        seen.add(looks if kind == "network" else group.label)
        if len(seen) == _MOST_PICTURES:
            return


def _own_figures(subject: Subject) -> Iterator[Picture]:
    for group in subject.groups:
        for run in group.finished[:1]:
            for path in filter(Path.is_file, (run.path / name for name in _OWN_FIGURES)):
                caption = _name(group, run) if len(subject.runs) > 1 else ""
                yield Picture(caption, _address("png", path.read_bytes()))


def _address(format: str, image: bytes) -> str:
    return f"data:image/{format};base64,{base64.b64encode(image).decode()}"


@styled()
def _picture(caption: str, figure: Figure) -> Picture:
    """As an image, an SVG can run nothing. Its text is left to the browser's fonts."""
    content = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        save(figure, content, "svg")
    return Picture(caption, _address("svg+xml", content.getvalue()))
