"""The array types that a kernel's parameters may have. All are contiguous."""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Layout(NamedTuple):
    dtype: str
    ndim: int  # 0 for a pointer
    view: bool = False  # whether an array of another shape is viewed as this one
    order: Literal["C", "F"] = "C"


Vector = Annotated[NDArray[np.float64], Layout("float64", 1)]
Matrix = Annotated[NDArray[np.float64], Layout("float64", 2)]
Cube = Annotated[NDArray[np.float64], Layout("float64", 3)]
Hypercube = Annotated[NDArray[np.float64], Layout("float64", 4)]
Ints = Annotated[NDArray[np.int64], Layout("int64", 1)]
IntMatrix = Annotated[NDArray[np.int64], Layout("int64", 2)]
IntCube = Annotated[NDArray[np.int64], Layout("int64", 3)]
Flags = Annotated[NDArray[np.bool_], Layout("bool", 1)]
FlagMatrix = Annotated[NDArray[np.bool_], Layout("bool", 2)]

# An array named in `Part.by_column`, where a loop over the first axis reads adjacent entries.
IntColumns = Annotated[NDArray[np.int64], Layout("int64", 2, order="F")]
# Any float array as one long vector: elementwise loops over it are vectorised whatever the width.
Flat = Annotated[NDArray[np.float64], Layout("float64", 1, view=True)]
FlatInts = Annotated[NDArray[np.int64], Layout("int64", 1, view=True)]
# Any array as a row of bytes for each entry of its first axis, for copying rows of any type.
RowBytes = Annotated[NDArray[np.uint8], Layout("uint8", 2, view=True)]
# The address of an array's first entry, for generated kernels, which know their shapes.
FloatPointer = Annotated[NDArray[np.float64], Layout("float64", 0)]
IntPointer = Annotated[NDArray[np.int64], Layout("int64", 0)]
FlagPointer = Annotated[NDArray[np.bool_], Layout("bool", 0)]
