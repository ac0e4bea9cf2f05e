"""Which expressions of users' code are sets of text, whose order differs in every process."""

import ast
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np

_MAKE_TEXT = {
    *("str", "split", "splitlines", "strip", "lower", "upper", "join", "format", "readlines"),
    *("listdir", "glob", "iterdir", "reader", "DictReader", "read_csv"),
}
_MAKE_SETS = {"set", "frozenset"}
_KEEP_SETS = {"union", "intersection", "difference", "symmetric_difference", "copy"}
_KEEP_TEXT = {"list", "tuple", "sorted", "array", "unique", "tolist", "dropna", "keys", "values"}


def word_of(node: ast.AST) -> str:
    """The name, attribute or called function that an expression ends in."""
    return word_of(node.func) if isinstance(node, ast.Call) else _name(node)


def _name(node: ast.AST) -> str:
    return getattr(node, "id", "") or getattr(node, "attr", "")


class TextSets:
    """Variables go by their last word. What they hold shows in `values`, or in `trees`' text."""

    def __init__(self, trees: Iterable[ast.AST], values: Iterable[tuple[str, Any]]) -> None:
        self._texts, self._keyed, self._sets = set[str](), set[str](), set[str]()
        for name, value in values:
            if isinstance(value, list | tuple | set | frozenset | dict) and _starts_with_text(
                value
            ):
                (self._keyed if isinstance(value, dict) else self._texts).add(name)
                self._sets.update([name] * isinstance(value, set | frozenset))
            elif isinstance(value, np.ndarray) and value.dtype.kind in "UST":
                self._texts.add(name)
        bound = [pair for tree in trees for pair in _bound_in(tree)]
        known = -1
        while known < (known := len(self._texts) + len(self._keyed) + len(self._sets)):
            self._texts |= {name for name, value in bound if self._is_text(value)}
            self._keyed |= {name for name, value in bound if self._is_keyed(value)}
            # `names = set(names)` may be followed by `names = sorted(names)`.
            last = dict(bound).items()
            self._sets |= {name for name, value in last if self.is_one(value)}

    def is_one(self, node: ast.AST, becomes: str = "") -> bool:
        """`becomes` is the variable that its members are put in."""
        return self._is_set(node) and (self._is_text(node) or becomes in self._texts | self._keyed)

    def _is_set(self, node: ast.AST) -> bool:
        match node:
            case ast.BinOp(left, _, right):
                return any(self._is_set(it) or word_of(it) == "keys" for it in (left, right))
            case ast.Call(ast.Attribute(owner, word)) if word in _KEEP_SETS:
                return self._is_set(owner)
            case ast.Call(function):
                return _name(function) in _MAKE_SETS | self._sets
        return isinstance(node, ast.Set | ast.SetComp) or _name(node) in self._sets

    def _is_keyed(self, node: ast.AST) -> bool:
        if isinstance(node, ast.Dict):
            return any(it and self._is_text(it) for it in node.keys)
        return _name(node) in self._keyed

    def _is_text(self, node: ast.AST) -> bool:
        """Or holds some."""
        match node:
            case ast.Constant(str()) | ast.JoinedStr():
                return True
            case ast.Set(parts) | ast.List(parts) | ast.Tuple(parts):
                return any(map(self._is_text, parts))
            case ast.SetComp(part) | ast.ListComp(part) | ast.GeneratorExp(part):
                return self._is_text(part)
            case ast.Subscript(part) | ast.Starred(part) | ast.Attribute(part, "values"):
                return self._is_text(part)
            case ast.BinOp(left, _, right):
                return self._is_text(left) or self._is_text(right)
            case ast.Call(function, given, keywords):
                word = _name(function)
                if word in _MAKE_SETS | _KEEP_SETS | _KEEP_TEXT:
                    parts = [*given, getattr(function, "value", function)]
                    keyed = word != "values" and any(map(self._is_keyed, parts))
                    return keyed or any(map(self._is_text, parts))
                return word in _MAKE_TEXT | self._texts or any(
                    _name(it.value) == "str" for it in keywords
                )
        return _name(node) in self._texts


def _starts_with_text(members: Iterable[Any]) -> bool:
    first = next(iter(members), None)
    return any(isinstance(it, str | bytes) for it in (first if type(first) is tuple else [first]))


@lru_cache(maxsize=256)
def _bound_in(tree: ast.AST) -> list[tuple[str, ast.expr]]:
    return list(_bindings(tree))


def _bindings(tree: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    for node in ast.walk(tree):
        match node:
            case ast.Assign([target, *_], value) | ast.AnnAssign(target, _, ast.expr() as value):
                yield from [(_name(target), value)] * bool(_name(target))
            case ast.FunctionDef(name, _, [*_, ast.Return(ast.expr() as value)]):
                yield name, value
            case ast.For(ast.Name(name), members) | ast.comprehension(ast.Name(name), members):
                yield name, ast.Starred(members)
