"""Arrays from NumPy, MATLAB, Matrix Market, ARFF and delimited text. Sizes are checked first."""

import math
import os
import subprocess
import sys
import tempfile
import warnings
import zipfile
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from agentnet import limits
from agentnet.errors import InputError
from agentnet.inputs.arff import arff_grid, is_arff
from agentnet.inputs.delimited import read_delimited_text, split_rows
from agentnet.inputs.files import listed, opened, quoted, reading, suffix_of
from agentnet.inputs.grid import doubt_of_decimal_commas, number_grid, refuse_decimal_commas
from agentnet.inputs.matrix_market import is_matrix_market, parse_matrix_market

BINARY_SUFFIXES = (".npy", ".npz", ".mat")
_MATLAB_SECONDS = 300


def read_array(
    path: Path, key: str | None = None, notes: list[str] | None = None, *, any_width: bool = False
) -> NDArray[np.float64]:
    """The finite, C-ordered array in a file. Text and .mat give at least two dimensions.

    `key` names an array in a .npz or .mat file, and may be left out if there is only one. `notes`
    is told of a reading that is in doubt. With `any_width`, no shape will settle that doubt.
    """
    if suffix_of(path) in BINARY_SUFFIXES:
        return dense(read_stored(path, key), path)
    refuse_key(path, key)
    text = read_delimited_text(path)
    if is_matrix_market(text):
        return dense(parse_matrix_market(text, path), path)
    grid = arff_grid(text, path) if is_arff(text) else number_grid(split_rows(text, path))
    if any_width:
        refuse_decimal_commas(grid)
    if notes is not None and (doubt := doubt_of_decimal_commas(grid)):
        notes.append(f"{path.name} was read as two columns of integers. {doubt}")
    return grid.complete_numbers()


def read_stored(path: Path, key: str | None) -> Any:
    """The array or sparse matrix in a binary file, as it is stored."""
    suffix = suffix_of(path)
    with reading(path, f"a {suffix} file"), warnings.catch_warnings(action="ignore"):
        if suffix == ".mat":
            return _read_mat(path, key)
        with opened_array(path) as file:
            if suffix == ".npz":
                return _read_npz(file, path, key)
            refuse_key(path, key)
            size = file.seek(0, os.SEEK_END)
            file.seek(0)
            return _read_npy(file, size, path)


def opened_array(path: Path) -> AbstractContextManager[IO[bytes]]:
    return opened(path, "an array", 8 * limits.MAX_ARRAY_VALUES)


def dense(stored: Any, path: Path) -> NDArray[np.float64]:
    """What `read_stored` gave, as finite floats."""
    check_size(stored.shape, path)
    with reading(path, "an array"), np.errstate(all="ignore"):
        values = stored if isinstance(stored, np.ndarray) else stored.toarray()
        array = np.asarray(values, dtype=np.float64, order="C")
    if not (finite := np.isfinite(array)).all():
        index = [int(i) for i in np.unravel_index(finite.argmin(), array.shape)]
        raise InputError(f"{path}: entry {index} is {array[tuple(index)]}, not a finite number")
    return array


def check_size(shape: tuple[int, ...], path: Path) -> None:
    if math.prod(shape) > limits.MAX_ARRAY_VALUES:
        raise InputError(
            f"{path}: an array of shape {shape} is over the limit of "
            f"{limits.MAX_ARRAY_VALUES:,} values"
        )
    if 0 in shape:
        raise InputError(f"{path}: the array is empty (its shape is {shape})")


def refuse_key(path: Path, key: str | None) -> None:
    if key is not None:
        raise InputError(f"{path}: only .npz and .mat files hold named arrays; remove ':{key}'")


def choose_name(key: str | None, names: list[str], path: Path) -> str:
    if key is None and len(names) == 1:
        return names[0]
    if key in names:
        return key
    if not names:
        raise InputError(f"{path} holds no arrays")
    if key is None:
        raise InputError(f"{path} holds {listed(names)}: name one, as in {path.name}:{names[0]}")
    raise InputError(f"{path} has no array {quoted(key)}; it holds {listed(names)}")


def check_real(dtype: np.dtype[Any], path: Path) -> None:
    if dtype.hasobject:
        raise InputError(
            f"{path} holds pickled Python objects, which are never loaded. "
            "Save a rectangular array of numbers"
        )
    if dtype.kind not in "biuf":
        raise InputError(f"{path} holds values of type {dtype}, not real numbers")


def _read_npy(file: IO[bytes], size: int, path: Path) -> NDArray[Any]:
    npy = np.lib.format
    first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    check_real(dtype, path)
    check_size(shape, path)
    if math.prod(shape) * dtype.itemsize > size - file.tell():
        raise InputError(f"{path} is cut short: it ends before its array of shape {shape} does")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def _read_npz(source: IO[bytes], path: Path, key: str | None) -> Any:
    with zipfile.ZipFile(source) as archive:
        members = {m.filename.removesuffix(".npy"): m for m in archive.infolist()}
        if key is None and {"format", "shape", "data"} <= members.keys():
            import scipy.sparse

            check_size((sum(member.file_size for member in members.values()) // 8,), path)
            source.seek(0)
            return checked_sparse(scipy.sparse.load_npz(source), path)
        member = members[choose_name(key, list(members), path)]
        with archive.open(member) as file:
            return _read_npy(file, member.file_size, path)


def _read_mat(path: Path, key: str | None) -> Any:
    """SciPy's reader can crash the interpreter on a damaged file, so a child converts it first."""
    with tempfile.TemporaryDirectory(prefix="agentnet-") as folder:
        converted = Path(folder, "converted.npz")
        arguments = [str(converted), str(path.absolute()), *([] if key is None else [key])]
        child = subprocess.run(
            [sys.executable, "-P", "-m", "agentnet.inputs.matlab", *arguments],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONUTF8": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_MATLAB_SECONDS,
        )
        if child.returncode:
            damaged = f"{path} cannot be read as a .mat file: it is damaged"
            raise InputError(os.fsdecode(child.stdout) or damaged)
        with converted.open("rb") as file:
            return _read_npz(file, converted, None)


def checked_sparse(matrix: Any, path: Path) -> Any:
    """SciPy trusts stored indices, and writes out of bounds if they are wrong."""
    check_real(matrix.dtype, path)
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix
