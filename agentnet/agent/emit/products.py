"""Loops for products with a matrix, in which no sum waits for another or for its own last term."""

from contextlib import suppress
from functools import partial

from agentnet.agent.emit.loops import WIDEST, Loops, Value, has_lanes
from agentnet.agent.emit.memory import LANE, Index, Linear, NotInLanes, Place
from agentnet.agent.symbolic.graph import Node, fixed

_ROWS_AT_ONCE = 4
# With fewer terms or fewer rows than this, plain loops do as well.
_FEWEST = 8
# Stands in an index for the matrix's row, while the lanes run along that row.
_ROW = "@row"


def _factors(node: Node) -> tuple[Node, ...]:
    """The two arrays, if the node is a plain sum of their products."""
    if (node.op, node.detail, node.kind) != ("reduce", "add", "f") or not node.shape:
        return ()
    terms, start = node.args
    terms = terms.args[0] if terms.op == "view" and len(terms.args) == 1 else terms
    plain = (terms.op, start.op, start.detail) == ("multiply", "literal", "0.0")
    return terms.args if plain and all(it.shape for it in terms.args) else ()


def _many(length: object, most: float = float("inf")) -> bool:
    return isinstance(length, int) and _FEWEST <= length <= most


def _of_two_matrices(node: Node) -> bool:
    large = len(node.shape) == 2 and _many(node.shape[0]) and isinstance(node.shape[1], int)
    return large and bool(_factors(node))


def _of_short_rows(node: Node) -> bool:
    return bool(_factors(node)) and _many(node.args[0].shape[0], WIDEST)


class ProductLoops(Loops):
    def _needs_a_pass(self, node: Node, index: Index) -> bool:
        one_row = self._width > 0 and not has_lanes(index)
        fills_lanes = one_row and _of_short_rows(node) and _many(node.shape[-1])
        return fills_lanes or _of_two_matrices(node) or super()._needs_a_pass(node, index)

    def _keep_array(self, node: Node, place: Place) -> None:
        if _of_two_matrices(node):
            with suppress(NotInLanes):
                return self.attempt(lambda: self._multiply(node, place), node)
        return super()._keep_array(node, place)

    def _reduce(self, node: Node, index: Index) -> Value:
        dots = has_lanes(index) and _of_short_rows(node) and self._dots(node, index)
        return dots or super()._reduce(node, index)

    def _term(self, product: Node, index: Index) -> Index:
        """Where the factors are for this term, whose place in the sum comes first."""
        terms = product.args[0]
        return self._source_index(terms, index) if terms.op == "view" else index

    def _multiply(self, product: Node, place: Place) -> None:
        """Several rows of the result at a time, rounding once for each term."""
        height, width = fixed(product.shape)

        def stretch(top: Linear, count: int, across: Linear) -> None:
            entries = [(top.plus(Linear(at)), across) for at in range(count)]
            sums = {it: self.text.assign("sum", f"spread(0.0, {self._width})") for it in entries}
            with self.loop(product.args[0].shape[0]) as inner:
                for index, name in sums.items():
                    at = self._term(product, (inner, *index))
                    one, other = (self.value(it, at).text for it in _factors(product))
                    self.text.add(f"{name} = fma({one}, {other}, {name})")
            for index, name in sums.items():
                self.store(place.pointer, place.address(index), Value(name, lanes=True))

        def rows(top: Linear, count: int) -> None:
            if count and not self._in_lanes(width, partial(stretch, top, count)):
                raise NotInLanes

        with self.loop(done := height - height % _ROWS_AT_ONCE, _ROWS_AT_ONCE) as top:
            rows(top, _ROWS_AT_ONCE)
        rows(Linear(done), height - done)

    def _dots(self, product: Node, index: Index) -> Value | None:
        """A lane for each row, if one factor has its rows in memory and the other is a vector."""
        down = (it.plus(Linear.of(_ROW).plus(Linear.of(LANE), -1), it.factor(LANE)) for it in index)
        at, factors = self._term(product, (Linear.of(LANE), *down)), _factors(product)
        for matrix, given in (factors, factors[::-1]):
            vector, place = given, at
            while vector.op == "view" and len(vector.args) == 1 and vector not in self.kept:
                vector, place = vector.args[0], self._source_index(vector, place)
            if any(it.factor(_ROW) for it in place) or not self._is_in_memory(matrix):
                continue
            pointer, address = self.locate(matrix, at)
            if address.factor(LANE) != 1 or pointer in self.stored:
                continue
            with self.lanes(fixed(product.args[0].shape[:1])[0]):
                lanes = self.value(vector, place)
            if lanes.lanes:
                start = address.plus(Linear.of(_ROW), -(stride := address.factor(_ROW)))
                text = f"dots({pointer}, {start}, {stride}, {self._width}, {lanes.text})"
                return Value(text, lanes=True)
        return None

    def _is_in_memory(self, node: Node) -> bool:
        """With evenly spaced rows: it is not gathered, and only its first length may vary."""
        while node.op == "view" and node not in self.kept:
            if any(shift.shape for shift in node.args[1:]):
                return False
            node = node.args[0]
        even = all(isinstance(length, int) for length in node.shape[1:])
        return even and (node.op == "array" or node in self.kept)
