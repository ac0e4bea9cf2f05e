"""Features of states: a table, a function, random ones, or a basis over their coordinates."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Discriminator, Field, Tag, model_validator

from agentnet.engine.arrays import Matrix, Vector
from agentnet.engine.random import generator
from agentnet.errors import InputError
from agentnet.inputs.code import UserCode
from agentnet.inputs.fields import Array, Code, Section, shaped
from agentnet.inputs.trials import BadResult, as_floats, blaming, try_out
from agentnet.limits import MAX_DIMENSION
from agentnet.problems.checks import check_size, given
from agentnet.problems.markov.task_set import TaskSet

_OWN_KEYS = {"tile": {"tilings", "tiles"}, "radial": {"centres", "width"}, "fourier": {"order"}}


class Basis(Section):
    """Features of a point, whose coordinates are first scaled to run from 0 to 1."""

    kind: Literal["tile", "radial", "fourier"] = Field(description="The family of features.")
    tilings: int = Field(8, ge=1, description="tile: how many offset grids there are.")
    tiles: int = Field(8, ge=1, description="tile: a grid's tiles along each coordinate.")
    centres: int = Field(5, ge=2, description="radial: Gaussian bumps along each coordinate.")
    width: float = Field(1.0, gt=0, description="radial: their deviation, in centre spacings.")
    order: int = Field(3, ge=0, description="fourier: the highest frequency on each coordinate.")
    low: list[float] | None = Field(None, description="The coordinates' lowest values.")
    high: list[float] | None = Field(None, description="The coordinates' highest values.")

    @model_validator(mode="before")
    @classmethod
    def _by_name(cls, name: object) -> object:
        return {"kind": name} if isinstance(name, str) else name

    @model_validator(mode="after")
    def _keys_fit_the_kind(self) -> Self:
        others = set().union(*_OWN_KEYS.values()) - _OWN_KEYS[self.kind]
        if unused := given(self, *sorted(others)):
            raise InputError(f"`{unused[0]}` has no effect on {self.kind} features")
        return self

    def over(self, coordinates: Matrix) -> "Basis":
        """With `low` and `high` filled in from the states' coordinates, and checked."""
        axes = coordinates.shape[1]
        low, high = coordinates.min(axis=0), coordinates.max(axis=0)
        if self.low is not None:
            low = shaped("problem.features.low", np.array(self.low), coordinates=axes)
        if self.high is not None:
            high = shaped("problem.features.high", np.array(self.high), coordinates=axes)
        # Some environments mark an unbounded coordinate with the largest float.
        if not (abs(np.array([low, high])) < 1e30).all():
            raise InputError(
                "problem.features: the observations are unbounded, so give `low` and `high`"
            )
        if (low > high).any():
            raise InputError("problem.features: `low` is above `high`")
        if self._along() ** axes * self._layers() > MAX_DIMENSION:
            raise InputError(
                f"problem.features: {self._along()}^{axes} {self.kind} features are too many"
            )
        return self.model_copy(update={"low": low.tolist(), "high": high.tolist()})

    def _along(self) -> int:
        # An offset grid needs one more tile to cover the far edge.
        sizes = {"tile": self.tiles + 1, "radial": self.centres, "fourier": self.order + 1}
        return sizes[self.kind]

    def _layers(self) -> int:
        return self.tilings if self.kind == "tile" else 1

    @property
    def size(self) -> int:
        return int(self._along() ** len(self.low or []) * self._layers())


class Encoder:
    """Points (n×c) to their features (n×d), for a basis with its bounds filled in."""

    def __init__(self, basis: Basis) -> None:
        self._basis, self.size, self.plain = basis, basis.size, dict(basis)
        self._low = np.array(basis.low)
        span = np.array(basis.high) - self._low
        self._span = np.where(span > 0, span, 1)
        axes, along = len(span), basis._along()
        self._strides = along ** np.arange(axes)[::-1]
        if basis.kind == "tile":
            # Offsets by odd multiples keep the tilings from lining up along the diagonal.
            layers = np.arange(basis.tilings)
            self._offsets = np.outer(layers, 2 * np.arange(axes) + 1) / basis.tilings % 1
            self._first = layers * along**axes
        else:
            self._lattice = np.arange(along**axes) // self._strides[:, None] % along * 1.0

    def __call__(self, points: Matrix) -> Matrix:
        basis = self._basis
        unit = np.minimum(np.maximum((points - self._low) / self._span, 0.0), 1.0)
        features: Matrix
        if basis.kind == "tile":
            tiles = (unit[:, None] * basis.tiles + self._offsets).astype(np.int64)
            features = np.zeros((len(points), basis.size))
            features[np.arange(len(points))[:, None], self._first + tiles @ self._strides] = 1
        elif basis.kind == "radial":
            gaps = unit[..., None] * (basis.centres - 1) - self._lattice
            features = np.exp(-(gaps**2).sum(axis=1) / (2 * basis.width**2))
        else:
            features = np.cos(np.pi * (unit[..., None] * self._lattice).sum(axis=1))
        return features


@dataclass
class FeatureFunction:
    """States to their features (n×d), by the user's function of one state."""

    code: UserCode
    size: int

    @classmethod
    def tried_on(cls, code: UserCode, state: Any) -> "FeatureFunction":
        first = try_out("problem.features", code.target, {"state": state})
        with blaming("problem.features"):
            if not 0 < (size := np.size(first)) <= MAX_DIMENSION:
                raise BadResult(f"returned {size:,} features, not 1 to {MAX_DIMENSION:,}")
            (function := cls(code, size))([state])
        return function

    @property
    def plain(self) -> dict[str, Any]:
        return dict(vars(self))

    def __call__(self, states: Any) -> Matrix:
        features = np.empty((len(states), self.size))
        for row, state in zip(features, states, strict=True):
            row[:] = as_floats(self.code.target(copy.copy(state)), (self.size,))
            if not np.isfinite(row).all():
                raise BadResult(f"returned a feature that is not finite for the state {state}")
        return features


def encoder_from(plain: dict[str, Any]) -> Encoder | FeatureFunction:
    return FeatureFunction(**plain) if "code" in plain else Encoder(Basis.model_construct(**plain))


def is_code(given: Any) -> bool:
    named = isinstance(given, str) and ".py:" in given
    return named or isinstance(given, UserCode) or callable(given)


def _form(given: Any) -> str:
    if is_code(given):
        return "Code"
    if isinstance(given, Mapping | Basis) or (isinstance(given, str) and given in _OWN_KEYS):
        return "Basis"
    if isinstance(given, int | float):
        return "Count"
    return "Tabular" if isinstance(given, str) and given == "tabular" else "Table"


Features = Annotated[
    Annotated[Literal["tabular"], Tag("Tabular")]
    | Annotated[int, Field(ge=1, le=MAX_DIMENSION), Tag("Count")]
    | Annotated[Basis, Tag("Basis")]
    | Annotated[Code, Tag("Code")]
    | Annotated[Array, Tag("Table")],
    Discriminator(_form),
]


def resolve_features(
    features: Any, coordinates: Vector | None, task_set: TaskSet, seed: int
) -> Matrix | Encoder | FeatureFunction | None:
    """An S×d table, None for tabular values, or what encodes continuous observations."""
    states = task_set.states
    if coordinates is not None and (states is None or not isinstance(features, Basis)):
        raise InputError("problem.coordinates: only a basis over finite states uses this key")
    if states is None:
        if isinstance(features, UserCode):
            return FeatureFunction.tried_on(features, task_set.first_observation)
        if not isinstance(features, Basis):
            raise InputError(
                "problem.features: continuous observations need a basis, such as {kind: tile}, "
                "or file.py:f"
            )
        assert task_set.coordinates is not None
        return Encoder(features.over(task_set.coordinates))
    if features is None:
        return task_set.features
    if isinstance(features, str):
        return None
    if isinstance(features, int):
        check_size("problem.features", "the features", states, features)
        table: Matrix = generator(seed, "features").normal(size=(states, features))
        return table / math.sqrt(features)
    if isinstance(features, UserCode):
        function = FeatureFunction.tried_on(features, 0)
        check_size("problem.features", "the features", states, function.size)
        with blaming("problem.features"):
            return function(range(states))
    if not isinstance(features, Basis):
        return _by_state("problem.features", features, states)
    places = task_set.coordinates
    if coordinates is not None:
        places = _by_state("problem.coordinates", coordinates, states)
    elif places is None:
        places = np.arange(states, dtype=float)[:, None]
    basis = features.over(places)
    check_size("problem.features", "the features", states, basis.size, places.shape[1])
    return Encoder(basis)(places)


def _by_state(key: str, array: Matrix, states: int) -> Matrix:
    return shaped(key, array[:, None] if array.ndim == 1 else array, states=states, columns=None)
