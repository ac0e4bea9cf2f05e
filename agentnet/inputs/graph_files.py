"""Graph files: which format a file is in, and so which reader takes it."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from agentnet.errors import InputError
from agentnet.inputs import graph_matrices as matrices
from agentnet.inputs.arff import arff_grid, arff_rows, is_arff
from agentnet.inputs.arrays import BINARY_SUFFIXES, dense, read_stored, refuse_key
from agentnet.inputs.delimited import Rows, read_delimited_text, split_rows
from agentnet.inputs.edge_lists import (
    Layout,
    find_header,
    read_edge_list,
    split_edge_list,
    without_attributes,
)
from agentnet.inputs.files import first_lines, suffix_of
from agentnet.inputs.graph_data import GraphFile, from_networkx
from agentnet.inputs.grid import PREAMBLE_ROWS, Grid, number_grid, refuse_decimal_commas
from agentnet.inputs.matrix_market import is_matrix_market, parse_matrix_market
from agentnet.inputs.node_columns import Columns
from agentnet.inputs.other_formats import refuse_graph_format

__all__ = ["GraphFile", "GraphFormat", "from_networkx", "read_graph"]

GraphFormat = Literal["edges", "adjacency", "positions", "graphml", "gml", "pajek", "json"]

_BY_SUFFIX = {
    ".edges": "edges",
    ".edgelist": "edges",
    ".el": "edges",
    ".graphml": "graphml",
    ".xml": "graphml",
    ".gml": "gml",
    ".json": "json",
}
_BY_CONTENTS = {
    "graphml": r"\A\s*<(\?xml|graphml)",
    "gml": r"(?m)^[ \t]*graph\s*\[",
    "pajek": r"(?im)^[ \t]*\*vertices[ \t]+\d",
    "json": r'\A\s*(\{\s*"|\[\s*[\[{])',
}
_START = 2**16  # characters in which a format shows itself


def read_graph(
    path: Path,
    *,
    format: str | None = None,
    key: str | None = None,
    directed: bool | None = None,
    radius: float | None = None,
    columns: Columns | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    format_1: bool = False,
) -> GraphFile:
    """The simple graph in a file. The format follows from suffix and contents unless given.

    With `directed=None` the file decides; an edge list is undirected unless it has arrows.
    `format_1` gives the graph that a run folder of that format began with, doubtful or not.
    """
    suffix = suffix_of(path)
    if format is not None and format not in get_args(GraphFormat):
        raise InputError(f"format: {format!r} is none of {', '.join(get_args(GraphFormat))}")
    stated = format is not None
    format = format or _BY_SUFFIX.get(suffix) or ("positions" if radius is not None else None)
    if format == "positions" and radius is None:
        raise InputError(f"{path}: positions need a `radius`")
    if format != "positions" and radius is not None:
        raise InputError(f"{path}: `radius` applies to positions, but the format is {format}")
    layout = Layout(columns, header, delimiter, format == "edges" or bool(columns), format_1)

    if suffix in BINARY_SUFFIXES and format not in _BY_CONTENTS:
        return _from_stored(read_stored(path, key), path, format, directed, radius, layout)
    refuse_key(path, key)
    if format not in _BY_CONTENTS:
        text = read_delimited_text(path)
        if not (stated or format_1):
            refuse_graph_format(path, suffix, text[:_START])
        if format is None or (format == "edges" and not (stated or format_1)):
            known = ("graphml", "gml") if format_1 else _BY_CONTENTS
            format = next((f for f in known if re.search(_BY_CONTENTS[f], text[:_START])), format)
    if format in _BY_CONTENTS:
        from agentnet.inputs.graph_markup import read_markup

        _refuse_layout(layout, path, format)
        return read_markup(path, format, directed, format_1)
    try:
        if is_matrix_market(text) and not (format_1 or (stated and format == "edges")):
            matrix = parse_matrix_market(text, path)
            format = None if format == "edges" else format
            return _from_stored(matrix, path, format, directed, radius, layout, first_id=1)
        return _from_text(text, path, format, directed, radius, layout)
    except InputError as error:
        raise InputError(f"{error}\n{first_lines(text)}") from None


def _refuse_layout(layout: Layout, path: Path, format: str) -> None:
    if (layout.columns, layout.header, layout.delimiter) != (None, None, None):
        raise InputError(
            f"{path}: `columns`, `header` and `delimiter` apply to edge lists, "
            f"but the format is {format}"
        )


def _from_text(
    text: str,
    path: Path,
    format: str | None,
    directed: bool | None,
    radius: float | None,
    layout: Layout,
) -> GraphFile:
    arff = is_arff(text) and not layout.format_1
    if format in ("positions", "adjacency"):
        _refuse_layout(layout, path, format)
        plain = without_attributes(text)
        grid = arff_grid(text, path) if arff else number_grid(split_rows(plain, path))
        if radius is not None:
            if not layout.format_1:
                refuse_decimal_commas(grid)
            return matrices.from_positions_grid(grid, radius, bool(directed))
        return matrices.from_adjacency_grid(grid, directed)
    if arff:
        rows, layout = arff_rows(text, path), replace(layout, header=True)
    else:
        rows = split_edge_list(text, path, layout)
    if not layout.stated and (square := _adjacency(rows, layout)):
        return matrices.from_adjacency_grid(square, directed)
    return read_edge_list(rows, directed, layout)


def _from_stored(
    stored: Any,
    path: Path,
    format: str | None,
    directed: bool | None,
    radius: float | None,
    layout: Layout,
    first_id: int = 0,
) -> GraphFile:
    sparse = not isinstance(stored, np.ndarray)
    values = stored if sparse and format in (None, "adjacency") else dense(stored, path)
    if format is None and not sparse:
        square = not layout.stated and matrices.is_adjacency(values, path, layout.format_1)
        format = "adjacency" if square else "edges"
    if format == "edges":
        return matrices.from_edge_array(values, path, bool(directed), layout)
    _refuse_layout(layout, path, format or "adjacency")
    if radius is not None:
        return matrices.from_positions(values, path, radius, bool(directed))
    return matrices.from_adjacency(values, path, directed, first_id=first_id)


def _adjacency(rows: Rows, layout: Layout) -> Grid | None:
    """The matrix that `rows` hold, if they hold one."""
    width = int(np.diff(rows.starts).max())
    if len(rows) > width + PREAMBLE_ROWS or find_header(rows):
        return None
    try:
        grid = number_grid(rows)
        values = np.nan_to_num(grid.numbers())
    except InputError as error:
        usual = np.median(rows.filled)
        # Too wide for edges, so what is wrong with it as a matrix is the better message.
        if 4 < usual <= len(rows) + 1 or usual == 4 == len(rows):
            raise InputError(f"{error}. If this lists edges, name the nodes' `columns`") from None
        return None
    if grid.row_names is not None and len(values) == values.shape[1]:
        if grid.header is None and len(values) <= 2:
            return None
        labelled = sorted(grid.row_names) == sorted(grid.header or ()) and "0" not in grid.row_names
        if not (labelled or layout.format_1):
            matrices.refuse_square_edge_list(values, rows.path)
        return grid
    return grid if matrices.is_adjacency(values, rows.path, layout.format_1) else None
