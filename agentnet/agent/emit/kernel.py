"""A whole kernel: the loop over rows, the branches, their effects, and the writes."""

import re
import zlib
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from agentnet.agent.emit.loops import WIDEST, Overwritten, Target, Value
from agentnet.agent.emit.memory import LANE, Linear, NotInLanes, Text
from agentnet.agent.emit.products import ProductLoops
from agentnet.agent.symbolic.graph import DTYPES, Branch, Graph, Node, Shape, Trace, Write
from agentnet.engine.part import Filled
from agentnet.engine.simd import FUNCTIONS

_IMPORTS = {
    "agentnet.engine.arrays": ("FlagPointer", "FloatPointer", "IntPointer"),
    "agentnet.engine.board": ("FAILED",),
    "agentnet.engine.kernels": ("FAILURES", "kernel"),
    "agentnet.engine.philox": (
        "GENERATOR_SIZE",
        "below",
        "random",
        "seed",
        "standard_normal",
        "standard_normals",
    ),
    "agentnet.engine.random": ("fold", "normal", "uniform"),
    "agentnet.engine.simd": (
        *("finite", "load", "root", "shifted", "spread", "stack_floats", "stack_ints", "store"),
        *("dots", "fma", "total", "where", "window", *FUNCTIONS),
    ),
}
_RESERVED = {name for names in _IMPORTS.values() for name in names} | {"np", "abs", "range", "k"}


class Kernel(NamedTuple):
    source: str
    # The block's name for each parameter.
    names: dict[str, str]
    # The arrays that only this kernel has: constants, and room to work in.
    own: dict[str, Any]
    written: frozenset[str]
    # The arrays in whose rows it looks entries up by an index that varies.
    picked: frozenset[str]


# The runs of a sweep differ in their values, and seldom in their kernels.
_emitted: dict[Hashable, Kernel] = {}
_MOST_REMEMBERED = 256


def emit(name: str, over: str, traced: Trace, blamed: str) -> Kernel:
    """`over` is row, edge or block. A failure names the agent `blamed[row or edge]`."""
    key, graph = (name, over, blamed, traced.outline), traced.graph
    if key not in _emitted:
        if len(_emitted) >= _MOST_REMEMBERED:
            _emitted.clear()
        _emitted[key] = _Writer(name, over, traced.tree, graph, blamed).kernel()
    kernel, values = _emitted[key], {"constants": np.array(graph.floats), **graph.tables}
    return kernel._replace(
        own=kernel.own | {it: values[it] for it in kernel.names.values() if it in values}
    )


def branches(tree: Branch) -> Iterator[Branch]:
    yield tree
    for outcome in tree.outcomes.values():
        yield from branches(outcome)


def array_of(node: Node) -> str:
    return node.detail if node.op == "array" else array_of(node.args[0])


def _count_users(tree: Branch) -> Counter[Node]:
    """The most uses that each node has on any one path, in the order of computing."""
    most: Counter[Node] = Counter()

    def visit(node: Node, users: Counter[Node]) -> None:
        if node not in users:
            lengths = [length for length in node.shape if isinstance(length, Node)]
            # A put's second argument only says where, and reads nothing.
            args = (
                (node.args[0], node.args[2], *node.args[1].args[1:])
                if node.op == "put"
                else node.args
            )
            for arg in (*dict.fromkeys(args), *lengths * (node.op != "array")):
                visit(arg, users)
        users[node] += 1

    def follow(branch: Branch, users: Counter[Node]) -> None:
        ends = [node for write in branch.writes for node in write]
        for node in (*branch.effects, *filter(None, [branch.condition]), *ends):
            visit(node, users)
        for outcome in branch.outcomes.values():
            follow(outcome, users.copy())
        most.__ior__(users)

    follow(tree, Counter())
    return most


class _Writer:
    def __init__(self, name: str, over: str, tree: Branch, graph: Graph, blamed: str) -> None:
        self._name, self._over, self._tree, self._graph = name, over, tree, graph
        self._blamed = blamed
        self._text = Text(graph.bounds, _RESERVED | {name, over})
        self._users = _count_users(tree)
        self._loops = ProductLoops(self._text, self._users)
        self._loops.on_store = self._watch
        writes = (write for it in branches(tree) for write in it.writes)
        self._written = frozenset(array_of(it.target) for it in writes if it.value is not it.target)
        self._failures: dict[int, str] = {}

    def kernel(self) -> Kernel:
        text, loops, over = self._text, self._loops, self._over
        for node in self._users:
            if node.op == "name" and node.detail in ("k", over):
                loops.kept[node] = node.detail
        for node in self._invariants():
            loops.keep(node)
        if over == "block":
            self._branch(self._tree)
        else:
            span = text.pointer("span" if over == "row" else "edge_span", "i")
            first, tree = f"{span}[0]", self._tree
            if over == "row":
                first, tree = self._check_once(span)
            with text.block(f"for {over} in range({first}, {span}[1]):"):
                if over == "row":
                    with text.block(f"if not {text.pointer('active', 'b')}[row]:"):
                        text.add("continue")
                self._branch(tree)
        own = {
            it: Filled((size,), 0, DTYPES[kind].name) for it, (kind, size) in text.scratch.items()
        }
        names = {name: array for name, (array, _) in text.parameters.items()}
        own = {it: own[it] for it in names.values() if it in own}
        return Kernel(self._source(), names, own, self._written, frozenset(self._picked()))

    def _picked(self) -> Iterator[str]:
        for node in self._users:
            if node.op == "view" and len(node.args) > 1 and (row := node.args[0]).op == "view":
                while row.op == "view":
                    row = row.args[0]
                yield from [row.detail] * (row.op == "array")

    def _check_once(self, span: str) -> tuple[str, Branch]:
        """Do what is the same for every row, such as reading a shared sample, for the first.

        Gives the first active row, and what is left to do for each.
        """
        text, tree, same = self._text, self._tree, set[Node]()
        for node in self._users:
            named = node.detail if node.op in ("name", "array") else None
            fixed = node.op not in ("generator", "draw", "call") and same.issuperset(node.args)
            fixed &= node.op == "array" or all(isinstance(it, int) for it in node.shape)
            if fixed and named != "row" and named not in self._written:
                same.add(node)
        if not (checks := [it for it in tree.effects if it in same]):
            return f"{span}[0]", tree
        text.add(f"row = {span}[0]")
        with text.block(f"while row < {span}[1] and not {text.pointer('active', 'b')}[row]:"):
            text.add("row += 1")
        with text.block(f"if row >= {span}[1]:"):
            text.add("return")
        for check in checks:
            self._effect(check)
        # Only what comes before any `if` is certain to be in range now.
        for node in _count_users(replace(tree, outcomes={})):
            if node in same and not node.shape and node.op != "check":
                self._loops.keep(node)
        return "row", replace(tree, effects=[it for it in tree.effects if it not in same])

    def _invariants(self) -> list[Node]:
        """Numbers that are the same for every row, and safe to compute before any check."""
        found: dict[Node, None] = {}
        for node in self._users:
            if node.op == "view":
                source = node.args[0]
                same = (
                    len(node.args) == 1
                    and source.op == "array"
                    and source.detail not in self._written
                )
            else:
                plain = node.op not in ("generator", "draw", "check", "call")
                same = plain and node.detail != self._over and all(it in found for it in node.args)
            if same and not node.shape:
                found[node] = None
        return [node for node in found if node.op != "literal"]

    def _source(self) -> str:
        body = "\n".join(self._text.lines or ["    pass"])
        given = "".join(f"    {it}: {kind},\n" for it, (_, kind) in self._text.parameters.items())
        text = f"@kernel\ndef {self._name}(\n    k: int,\n{given}) -> None:\n{body}\n"
        if self._failures:
            text = f"FAILURES.update({self._failures!r})\n\n\n{text}"
        words = set(re.findall(r"(?<![\w.])\w+", text))
        head = ["import numpy as np"] * ("np" in words)
        for module, names in _IMPORTS.items():
            if used := [name for name in names if name in words]:
                head.append(f"from {module} import {', '.join(used)}")
        for loop in sorted(self._loops.imports, key=lambda loop: loop.__name__):
            name = loop.__name__
            head.append(f"from {loop.__module__} import {name} as operation_{name.strip('_')}")
            head.append(f"loop_{name.strip('_')} = operation_{name.strip('_')}.loop")
        return "\n".join(head) + f"\n\n\n{text}"

    def _branch(self, branch: Branch) -> None:
        for effect in branch.effects:
            self._effect(effect)
        if branch.condition is None:
            return self._write_all(branch.writes)
        condition = self._loops.keep(branch.condition)
        for outcome, opening in ((True, f"if {condition}:"), (False, "else:")):
            with self._text.block(opening), self._loops.scope():
                self._branch(branch.outcomes[outcome])
        return None

    def _effect(self, node: Node) -> None:
        text, loops, (what, _) = self._text, self._loops, node.detail
        arguments = [loops.number(arg) for arg in node.args]
        if node.op == "generator":
            loops.kept[node] = state = text.assign("rng", "stack_ints(GENERATOR_SIZE)")
            text.add(f"seed({state}, {', '.join(arguments)})")
        elif node.op == "check":
            self._failures[cause := zlib.crc32(what.encode())] = what
            halt, agents = text.pointer("halt", "i"), text.pointer(self._blamed, "i")
            agent = f"{agents}[{0 if self._over == 'block' else self._over}]"
            with text.block(f"if not {arguments[0]}:"):
                with text.block(f"if not {halt}[0]:"):
                    text.add(f"{halt}[0], {halt}[1], {halt}[2] = FAILED, {agent}, {cause}")
                text.add("return")
        elif not node.shape:
            loops.kept[node] = text.assign("drawn", f"{what}({', '.join(arguments)})")
        else:
            size = " * ".join(map(loops.number, node.shape))
            loops.kept[node] = place = loops.allocate(node.shape, node.kind)
            if what == "standard_normal":
                text.add(f"standard_normals({arguments[0]}, {place.pointer}, {size})")
                return
            with text.block(f"for {(at := text.fresh('i'))} in range({size}):"):
                text.add(f"{place.pointer}[{at}] = {what}({', '.join(arguments)})")

    def _watch(self, pointer: str, value: str) -> None:
        if self._text.parameters.get(pointer, ("",))[0] == "theta":
            with self._text.block(f"if not finite({value}):"):
                self._text.add(f"{self._text.pointer('suspect', 'b')}[0] = True")

    def _write_all(self, writes: list[Write]) -> None:
        """Every value is computed from the arrays as they were before any write."""
        loops = self._loops
        writes = [write for write in writes if write.value is not write.target]
        try:
            with loops.undone_on_error():
                self._write_in_place(writes)
        except Overwritten:
            for write in writes:
                loops.keep(write.value)
            self._write_in_place(writes)

    def _write_in_place(self, writes: list[Write]) -> None:
        loops = self._loops
        later: list[tuple[Target, list[Node]]] = []
        short: list[tuple[Target, Node, Value]] = []
        long: dict[Shape, list[tuple[Target, Node, str]]] = {}
        for write in writes:
            for shift in write.target.args[1:]:
                loops.keep(shift)
        for write in writes:
            target: Target = partial(loops.home, write.target)
            base, puts = loops.split_puts(write.value)
            for put in puts:
                for needed in (put.args[2], *put.args[1].args[1:]):
                    loops.keep(needed)
            later.append((target, puts))
            if base is write.target or base.op == "empty":
                continue
            if (value := self._in_registers(base)) is not None:
                short.append((target, base, value))
            else:
                pointer = self._text.pointer(array_of(write.target), write.target.kind)
                long.setdefault(base.shape, []).append((target, base, pointer))
        for shape, group in long.items():
            stores = [(target, node) for target, node, _ in group]
            loops.attempt(partial(self._fill, shape, stores, [it for *_, it in group]))
        for target, node, value in short:
            with loops.lanes(node.size):
                loops.store(*target(_whole(node)), value)
        for target, puts in later:
            loops.apply_puts(target, puts)

    def _fill(self, shape: Shape, stores: list[tuple[Target, Node]], pointers: list[str]) -> None:
        stored = self._loops.stored
        stored |= {pointer: stored.get(pointer, set()) for pointer in pointers}
        self._loops.fill(shape, stores)
        self._loops.stored |= dict.fromkeys(pointers)

    def _in_registers(self, node: Node) -> Value | None:
        """A number or a short row, computed into a variable."""
        loops, found = self._loops, list[Value]()
        if not node.shape:
            return loops.value(node, ())
        (length, *more) = node.shape
        if more or node.kind != "f" or not isinstance(length, int) or not 0 < length <= WIDEST:
            return None

        def compute() -> None:
            with loops.lanes(node.size):
                value = loops.value(node, _whole(node))
            named = value.text.isidentifier()
            found.append(
                value if named else value._replace(text=self._text.assign("new", value.text))
            )

        try:
            loops.attempt(compute)
        except NotInLanes:
            return None
        return found[-1]


def _whole(node: Node) -> tuple[Linear, ...]:
    return tuple(Linear() if length == 1 else Linear.of(LANE) for length in node.shape)
