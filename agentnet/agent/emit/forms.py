"""The text of each elementwise operation, for lanes and for single numbers."""

from collections.abc import Sequence

import numpy as np

from agentnet.agent.symbolic.graph import Node
from agentnet.engine.simd import FUNCTIONS

IN_LANES = {
    "add": "({} + {})",
    "subtract": "({} - {})",
    "multiply": "({} * {})",
    "divide": "({} / {})",
    "less": "({} < {})",
    "less_equal": "({} <= {})",
    "equal": "({} == {})",
    "not_equal": "({} != {})",
    "and": "({} & {})",
    "or": "({} | {})",
    "not": "(~{})",
    "negative": "(-{})",
    "absolute": "abs({})",
    "sqrt": "root({})",
    "where": "where({}, {}, {})",
    **{it: f"{it}({', '.join(['{}'] * getattr(np, it).nin)})" for it in FUNCTIONS},
    # As NumPy's, these pass a NaN on.
    "maximum": "where(({1} < {0}) | ({0} != {0}), {0}, {1})",
    "minimum": "where(({0} < {1}) | ({0} != {0}), {0}, {1})",
}
_ONE_AT_A_TIME = {
    "not": "(not {})",
    "to_float": "np.float64({})",
    "to_int": "np.int64({})",
    **{it: f"np.{IN_LANES[it]}" for it in FUNCTIONS},
    "level": "(0 if {1} == 1 else {0} % {1} * {2})",
    "fold": "fold({}, {})",
    "uniform": "uniform({}, {})",
    "normal": "normal({}, {})",
}
SLOW = ("divide", "sqrt", *FUNCTIONS)
LITERALS = {"inf": "np.inf", "-inf": "(-np.inf)", "nan": "np.nan"}


def form_of(op: str, nodes: Sequence[Node], *, lanes: bool) -> str:
    """With a pair of braces for each argument."""
    # Python's operator compiles faster than NumPy's function, but differs on zero.
    by_constant = nodes[-1].op == "literal" and nodes[-1].detail != "0"
    if op in ("floor_divide", "remainder") and nodes[0].kind == "i" and by_constant:
        return "({} // {})" if op == "floor_divide" else "({} % {})"
    form = None if lanes else _ONE_AT_A_TIME.get(op)
    return form or IN_LANES.get(op) or f"np.{op}({', '.join(['{}'] * len(nodes))})"


def bare(text: str) -> str:
    """Without brackets that enclose all of it."""
    depth = 0
    for character in text[:-1]:
        depth += (character == "(") - (character == ")")
        if not depth:
            return text
    return text[1:-1] or text
