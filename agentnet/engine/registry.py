"""What has been marked for the compiler, and the parameters that it takes."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, get_args, get_origin

# Functions that compiled code may call and that Numba has not been told about yet, each with
# whether it makes arrays.
unregistered: list[tuple[Callable[..., Any], bool]] = []
# Those of them whose loops have independent passes.
VECTORISED: set[Callable[..., Any]] = set()
# For each group, the name in the block of each of its fields.
GROUPS: dict[Any, dict[str, str]] = {}


@cache
def parameters(stage: Any) -> dict[str, Any]:
    """What a stage or a group is given, apart from the round: each one's Layout, or its type."""
    given = list(inspect.signature(stage).parameters.values())[not isinstance(stage, type) :]
    return {
        it.name: get_args(it.annotation)[1]
        if get_origin(it.annotation) is Annotated
        else it.annotation
        for it in given
    }
