"""The files that grow a record at a time. Each is whole and readable after every record."""

import csv
import io
import math
import os
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from agentnet.engine.arrays import Vector

METRICS = "metrics.csv"
THETA_HISTORY = "theta_history.npy"
_EMPTY_CELL = re.compile(r"(?<=,)(?=,|$)")


class _Growing:
    def __init__(self, path: Path, size: int) -> None:
        """Open `path`, keeping its first `size` bytes."""
        self._path = path
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o666)
        self._size = size
        os.ftruncate(self._descriptor, size)

    def _append(self, data: bytes) -> None:
        written = 0
        try:
            while written < len(data):
                written += os.pwrite(self._descriptor, data[written:], self._size + written)
        except OSError as error:
            os.ftruncate(self._descriptor, self._size)
            raise OSError(error.errno, error.strerror, str(self._path)) from error
        self._size += written

    def sync(self) -> None:
        os.fsync(self._descriptor)

    def close(self) -> None:
        os.close(self._descriptor)


class MetricsFile(_Growing):
    def __init__(self, path: Path, rows: int) -> None:
        """Continue after the first `rows` rows. The first row ever written fixes the columns."""
        self.columns: list[str] = []
        size = 0
        if rows:
            with path.open("rb") as file:
                self.columns = next(csv.reader([file.readline().decode()]))
                if not all(file.readline().endswith(b"\n") for _ in range(rows)):
                    raise ValueError(f"{path} has fewer rows than the checkpoint counted")
                size = file.tell()
        super().__init__(path, size)

    def add(self, row: dict[str, float]) -> None:
        header = ""
        if not self.columns:
            self.columns = list(row)
            text = io.StringIO()
            csv.writer(text, lineterminator="\n").writerow(map(as_csv_text, row))
            header = text.getvalue()
        cells = ",".join([str(row.get(name, "")) for name in self.columns])
        self._append(f"{header}{cells}\n".encode())


def as_csv_text(text: str) -> str:
    """Keep a spreadsheet from taking a user's text for a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


class ThetaHistory(_Growing):
    """A .npy file of shape records × θ's shape. NumPy pads the header, so it can be rewritten."""

    def __init__(self, path: Path, rows: int, shape: tuple[int, ...]) -> None:
        self._rows, self._shape = rows, shape
        super().__init__(path, len(self._header()) + 8 * rows * math.prod(shape))
        os.pwrite(self._descriptor, self._header(), 0)

    def _header(self) -> bytes:
        header = io.BytesIO()
        layout = {"descr": "<f8", "fortran_order": False, "shape": (self._rows, *self._shape)}
        np.lib.format.write_array_header_1_0(header, layout)
        return header.getvalue()

    def add(self, theta: NDArray[np.float64]) -> None:
        self._append(theta.tobytes())
        self._rows += 1
        os.pwrite(self._descriptor, self._header(), 0)


def read_metrics(path: Path) -> dict[str, Vector]:
    """A column for each metric, from a run that may still be writing. Empty cells are NaN."""
    text = path.read_text(encoding="utf-8") if path.exists() else ""
    first, *rows = text[: text.rfind("\n") + 1].splitlines() or [""]
    header = next(csv.reader([first]))
    filled = [_EMPTY_CELL.sub("nan", it) if ",," in it or it[-1:] == "," else it for it in rows]
    table = np.loadtxt(filled, delimiter=",", comments=None, quotechar='"') if rows else np.zeros(0)
    return dict(zip(header, table.reshape(len(rows), len(header)).T.copy(), strict=True))
