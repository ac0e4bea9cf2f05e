"""Loops that evaluate expressions. A node is computed where it is used, unless it is worth keeping.

Arithmetic is never reordered. A sum adds its terms in turn, along contiguous memory as `simd.total`
does, or as in `products`. Which it is depends on shapes alone, so every block gets the same bits.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import NamedTuple

from agentnet.agent.emit.forms import IN_LANES, LITERALS, SLOW, bare, form_of
from agentnet.agent.emit.memory import LANE, Index, Linear, NotInLanes, Place, Text
from agentnet.agent.symbolic.graph import Length, Node, Shape, Untraceable

# A row of up to WIDEST floats is one set of lanes, and a longer one a loop over STRETCH at a time.
WIDEST, STRETCH = 24, 16
_LONGEST_EXPRESSION = 64

_IN_MEMORY = ("array", "put", "empty", "result", "draw")


class Value(NamedTuple):
    text: str
    lanes: bool = False


class KeepFirst(Exception):
    """The loop being written must start again, once this node is in memory."""


class Overwritten(Exception):
    """A value is read from memory that an earlier store has changed."""


# Given an index, the pointer and the address to store at.
Target = Callable[[Index], tuple[str, Linear]]


class Loops:
    def __init__(self, text: Text, users: Counter[Node]) -> None:
        self.text, self._users = text, users
        # Nodes that have been computed: a variable for a number, and memory for an array.
        self.kept: dict[Node, str | Place] = {}
        self._known: dict[tuple[Node, Index, int], Value] = {}
        self._open: list[str] = []
        # For each variable in an index, the loops that it changes with.
        self._varies: dict[str, set[str]] = {}
        self._width = 0
        self._root: Node | None = None
        # The addresses that the current loop stores to, by pointer; None once a loop is done.
        self.stored: dict[str, set[Linear] | None] = {}
        self.imports: set[Callable[..., None]] = set()
        # Called with each pointer and the value that is stored through it.
        self.on_store: Callable[[str, str], None] = lambda pointer, value: None
        self._costly = cache(self._is_costly)

    @contextmanager
    def scope(self) -> Iterator[None]:
        """What is computed inside is not there afterwards."""
        before = dict(self.kept), dict(self._known), dict(self.stored)
        try:
            yield
        finally:
            self.kept, self._known, self.stored = before

    @contextmanager
    def undone_on_error(self) -> Iterator[None]:
        lines, kept, known = len(self.text.lines), dict(self.kept), dict(self._known)
        stored = dict(self.stored)
        try:
            yield
        except (NotInLanes, KeepFirst, Overwritten):
            del self.text.lines[lines:]
            self.kept, self._known, self.stored = kept, known, stored
            raise

    def attempt(self, write: Callable[[], None], root: Node | None = None) -> None:
        """Call `write` outside any loop, keeping first whatever it turns out to need."""
        while True:
            before, self._root = self._root, root
            try:
                with self.undone_on_error():
                    return write()
            except KeepFirst as wanted:
                node = wanted.args[0]
            finally:
                self._root = before
            if node in self.kept:
                raise Untraceable("the emitter found no loop for one of its expressions")
            self.keep(node)

    def number(self, length: Length) -> str:
        return str(length) if isinstance(length, int) else str(self.keep(length))

    def place(self, pointer: str, shape: Shape) -> Place:
        lengths = (str(it) if isinstance(it, int) else self.value(it, ()).text for it in shape[1:])
        return Place(pointer, tuple(lengths))

    def allocate(self, shape: Shape, kind: str) -> Place:
        return self.place(self.text.allocate(shape, kind), shape)

    def keep(self, node: Node) -> str | Place:
        if node.op == "literal":
            return self.value(node, ()).text
        if node not in self.kept:
            if node.op in ("call", "result"):
                self._call(node if node.op == "call" else node.args[0])
            elif node.shape:
                self._keep_array(node, place := self.allocate(node.shape, node.kind))
                self.kept[node] = place
            else:
                self.attempt(lambda: self._keep_number(node), node)
        return self.kept[node]

    def _keep_number(self, node: Node) -> None:
        self.kept[node] = self._named(node, self._compute(node, ())).text

    def _keep_array(self, node: Node, place: Place) -> None:
        self.assign(lambda index: (place.pointer, place.address(index)), node)

    def assign(self, target: Target, node: Node) -> None:
        """Store `node`. A chain of puts is its base, and then each put in place."""
        base, puts = self.split_puts(node)
        if base.op != "empty":
            self.attempt(lambda: self.fill(base.shape, [(target, base)]), base)
        self.apply_puts(target, puts)

    def split_puts(self, node: Node) -> tuple[Node, list[Node]]:
        puts: list[Node] = []
        while node.op == "put" and node not in self.kept:
            puts.insert(0, node)
            node = node.args[0]
        return node, puts

    def apply_puts(self, target: Target, puts: list[Node]) -> None:
        for put in puts:
            _, where, value = put.args

            def part(index: Index, where: Node = where) -> tuple[str, Linear]:
                return target(self._source_index(where, index))

            self.attempt(lambda: self.fill(value.shape, [(part, value)]))  # noqa: B023

    def fill(self, shape: Shape, stores: Sequence[tuple[Target, Node]]) -> None:
        """One nest of loops that stores several values of this shape."""

        def body(index: Index) -> None:
            places = [target(index) for target, _ in stores]
            for pointer, address in places:
                if (addresses := self.stored.get(pointer)) is not None:
                    self.stored[pointer] = addresses | {address}
            values = [self.value(node, index) for _, node in stores]
            if len(stores) > 1:
                values = [
                    self._named(node, it) for (_, node), it in zip(stores, values, strict=True)
                ]
            for place, value in zip(places, values, strict=True):
                self.store(*place, value)
            self.stored |= {it: set() for it, _ in places if self.stored.get(it) is not None}

        with ExitStack() as loops:
            outer = tuple(loops.enter_context(self.loop(length)) for length in shape[:-1])
            if not shape:
                return body(())
            if all(node.kind == "f" for _, node in stores) and self._in_lanes(
                shape[-1], lambda position: body((*outer, position))
            ):
                return None
            with self.loop(shape[-1]) as position:
                return body((*outer, position))

    def store(self, pointer: str, address: Linear, value: Value) -> None:
        if address.factor(LANE) not in (0, 1) or (value.lanes and not address.factor(LANE)):
            raise NotInLanes
        text = value.text if value.text.isidentifier() else self.text.assign("x", bare(value.text))
        if not address.factor(LANE):
            self.text.add(f"{pointer}[{address}] = {text}")
        else:
            lanes = text if value.lanes else f"spread({text}, {self._width})"
            self.text.add(f"store({pointer}, {address}, {lanes})")
        self.on_store(pointer, text)

    def _in_lanes(self, length: Length, body: Callable[[Linear], None]) -> bool:
        """Write `body` over a row in lanes, if that can be done."""
        if not isinstance(length, int) or length < 2:
            return False
        done = 0 if length <= WIDEST else length - length % STRETCH
        try:
            with self.undone_on_error():
                if done:
                    with self.loop(done, STRETCH) as position, self.lanes(STRETCH):
                        body(position.plus(Linear.of(LANE)))
                if length > done:
                    with self.lanes(length - done):
                        body(Linear(done, ((LANE, 1),)))
        except NotInLanes:
            return False
        return True

    @contextmanager
    def lanes(self, width: int) -> Iterator[None]:
        before, self._width = self._width, width
        try:
            yield
        finally:
            self._width = before

    @contextmanager
    def loop(self, length: Length, step: int = 1) -> Iterator[Linear]:
        if length == 1:
            yield Linear()
            return
        count = str(length) if isinstance(length, int) else self.value(length, ()).text
        variable, known = self.text.fresh("i"), dict(self._known)
        self._varies[variable] = {variable}
        self._open.append(variable)
        try:
            span = count if step == 1 else f"0, {count}, {step}"
            with self.text.block(f"for {variable} in range({span}):"):
                yield Linear.of(variable)
        finally:
            self._open.pop()
            self._known = known

    def value(self, node: Node, index: Index) -> Value:
        if node.op == "literal":
            return Value(LITERALS.get(node.detail, node.detail))
        if isinstance(kept := self.kept.get(node), str):
            return Value(kept)
        if not node.shape:
            if self._open or self._width:
                raise KeepFirst(node)
            return Value(str(self.keep(node)))
        key = (node, index, self._width * has_lanes(index))
        if key not in self._known:
            value = self._compute(node, index)
            if self._users[node] < 2 and len(value.text) < _LONGEST_EXPRESSION:
                return value
            self._known[key] = self._named(node, value)
        return self._known[key]

    def _named(self, node: Node, value: Value) -> Value:
        if value.text.isidentifier():
            return value
        while node.op == "view":
            node = node.args[0]
        hint = node.detail.rpartition(".")[2] if node.op == "array" else "x"
        return Value(self.text.assign(hint, bare(value.text)), value.lanes)

    def _compute(self, node: Node, index: Index) -> Value:
        if node.op == "name":
            return Value(self.text.parameter(node.detail, "int"))
        if node.op == "view" and node not in self.kept:
            return self.value(node.args[0], self._source_index(node, index))
        if node in self.kept or node.op in (*_IN_MEMORY, "flatten"):
            return self._load(node.kind, *self.locate(node, index))
        moved = {
            loop for it in index for name, _ in it.terms for loop in self._varies.get(name, ())
        }
        again = not moved.issuperset(self._open) or (self._users[node] > 1 and self._costly(node))
        if (again or self._needs_a_pass(node, index)) and node is not self._root:
            raise KeepFirst(node)
        if node.op != "reduce" and (node.op in IN_LANES or not has_lanes(index)):
            return self._elementwise(node, index)
        try:
            if node.op != "reduce":
                raise NotInLanes
            return self._reduce(node, index)
        except NotInLanes:
            if node is self._root:
                raise
            raise KeepFirst(node) from None

    def _needs_a_pass(self, node: Node, index: Index) -> bool:
        """Slow operations are worth one of their own, in which they can fill the lanes."""
        return node.op in SLOW and self._width > 0 and not has_lanes(index) and _is_long(node)

    def _is_costly(self, node: Node) -> bool:
        if node.op in (*_IN_MEMORY, "flatten", "name", "literal") or not node.shape:
            return False
        cheap = node.op in (*IN_LANES, "view", "to_float") and node.op not in SLOW
        return not cheap or any(self._users[it] < 2 and self._costly(it) for it in node.args)

    def _elementwise(self, node: Node, index: Index) -> Value:
        values = [self.value(arg, index if arg.shape else ()) for arg in node.args]
        return self._combine(node.op, values, node.args)

    def _combine(self, op: str, values: list[Value], nodes: Sequence[Node]) -> Value:
        lanes = any(value.lanes for value in values)
        if lanes and any(node.kind == "i" for node in nodes):
            raise NotInLanes
        if op in ("maximum", "minimum"):
            values = [self._named(node, it) for node, it in zip(nodes, values, strict=True)]
        return Value(form_of(op, nodes, lanes=lanes).format(*(it.text for it in values)), lanes)

    def _reduce(self, node: Node, index: Index) -> Value:
        source, start = node.args
        first = self.value(start, index if start.shape else ())
        lanes = has_lanes(index)
        if not lanes and (node.detail, node.kind, first.text) == ("add", "f", "0.0"):
            sums: list[str] = []
            if self._in_lanes(
                source.shape[0], lambda at: self._add_lanes(source, (at, *index), sums)
            ):
                return Value("(" + " + ".join(f"total({it})" for it in sums) + ")")
        begins = f"spread({first.text}, {self._width})" if lanes and not first.lanes else first.text
        if lanes and node.kind != "f":
            raise NotInLanes
        result = Value(self.text.assign("sum", bare(begins)), lanes)
        with self.loop(source.shape[0]) as position:
            term = self.value(source, (position, *index))
            joined = self._combine(node.detail.split()[0], [result, term], [node, source])
            self.text.add(f"{result.text} = {bare(joined.text)}")
        return result

    def _add_lanes(self, source: Node, index: Index, sums: list[str]) -> None:
        # In a loop over stretches the sum is carried, and starts just before that loop.
        carried = any(name != LANE for name, _ in index[0].terms)
        opening = len(self.text.lines) - 1
        term = self.value(source, index)
        if not term.lanes:
            raise NotInLanes
        if carried:
            name = self.text.fresh("sum")
            indent = "    " * (self.text.depth - 1)
            self.text.lines.insert(opening, f"{indent}{name} = spread(0.0, {STRETCH})")
            self.text.add(f"{name} = {name} + {term.text}")
        sums.append(name if carried else bare(term.text))

    def _source_index(self, view: Node, index: Index) -> Index:
        found = []
        for axis in view.detail:
            position = Linear(axis.offset)
            for along, step in axis.steps:
                position = position.plus(index[along], step)
            if axis.shift is not None:
                position = position.plus(self._shift(view.args[axis.shift], index))
            found.append(position)
        return tuple(found)

    def _shift(self, node: Node, index: Index) -> Linear:
        shift = self.value(node, index if node.shape else ())
        if node.op == "literal":
            return Linear.of(shift.text)
        name = self._named(node, shift).text
        if node.shape:
            self._varies[name] = set(self._open) - {
                loop for loop in self._open if not self._moves_with(node, index, loop)
            }
        return Linear.of(name)

    def _moves_with(self, node: Node, index: Index, loop: str) -> bool:
        if node.op == "view" and len(node.args) == 1:
            return self._moves_with(node.args[0], self._source_index(node, index), loop)
        return any(loop in self._varies.get(name, ()) for it in index for name, _ in it.terms)

    def home(self, node: Node, index: Index) -> tuple[str, Linear]:
        """Where an entry of a view lies in the block's own array, even if a copy is kept."""
        if node.op == "view":
            return self.home(node.args[0], self._source_index(node, index))
        place = self.place(self.text.pointer(node.detail, node.kind), node.shape)
        return place.pointer, place.address(index)

    def locate(self, node: Node, index: Index) -> tuple[str, Linear]:
        """The pointer and address of an entry of a node that lies in memory, or a view of one."""
        if isinstance(place := self.kept.get(node), Place):
            return place.pointer, place.address(index)
        if node.op == "array":
            return self.home(node, index)
        if node.op == "view" and node.args[0].shape:
            return self.locate(node.args[0], self._source_index(node, index))
        if node.op == "flatten":
            pointer, start = self.contiguous(node.args[0])
            return pointer, start.plus(index[0])
        raise KeepFirst(node)

    def contiguous(self, node: Node) -> tuple[str, Linear]:
        """Where `node` starts, laid out in C order."""
        source = node
        while source.op == "view" and source not in self.kept:
            if any(shift.shape for shift in source.args[1:]):
                raise KeepFirst(node)
            source = source.args[0]
        if not source.shape or not (source in self.kept or source.op in (*_IN_MEMORY, "flatten")):
            raise KeepFirst(node)
        probes = [Linear() if n == 1 else Linear.of(f"@{at}") for at, n in enumerate(node.shape)]
        pointer, address = self.locate(node, tuple(probes))
        start = address.plus(self.place(pointer, node.shape).address(tuple(probes)), -1)
        if any("@" in name for name, _ in start.terms):
            raise KeepFirst(node)
        return pointer, start

    def _load(self, kind: str, pointer: str, address: Linear) -> Value:
        if self.stored.get(pointer, set()) not in (set(), {address}):
            raise Overwritten
        if not address.factor(LANE):
            entry = f"{pointer}[{address}]"
            return Value(f"({entry} != 0)" if kind == "b" else entry)
        if address.factor(LANE) != 1 or kind != "f":
            raise NotInLanes
        return Value(f"load({pointer}, {address}, {self._width})", lanes=True)

    def _call(self, call: Node) -> None:
        loop, forms = call.detail
        arguments: list[str] = []

        def gather() -> None:
            arguments[:] = [
                self._window(*self.contiguous(arg), arg.shape)
                if arg.shape
                else self.value(arg, ()).text
                for arg in call.args
            ]

        self.attempt(gather)
        places = [self.allocate(*form) for form in forms]
        results = [
            self._window(it.pointer, Linear(), form[0])
            for it, form in zip(places, forms, strict=True)
        ]
        self.imports.add(loop)
        self.text.add(f"loop_{loop.__name__.strip('_')}({', '.join(arguments + results)})")
        self.kept[call] = ""
        for node in self._users:
            if node.op == "result" and node.args[0] is call:
                self.kept[node] = places[node.detail]

    def _window(self, pointer: str, start: Linear, shape: Shape) -> str:
        if self.stored.get(pointer, set()) != set():
            raise Overwritten
        first = pointer if start == Linear() else f"shifted({pointer}, {start})"
        return f"window({first}, ({', '.join(map(self.number, shape))},))"


def _is_long(node: Node) -> bool:
    return bool(node.shape) and isinstance(node.shape[-1], int) and node.shape[-1] >= 4


def has_lanes(index: Index) -> bool:
    return any(position.factor(LANE) for position in index)
