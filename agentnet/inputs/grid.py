"""The rectangle of data in a delimited file, told apart from titles, header and row names."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from agentnet.errors import InputError
from agentnet.inputs.delimited import SPACES, Cells, Rows
from agentnet.inputs.files import counted, quoted
from agentnet.inputs.numbers import is_missing, is_number, to_numbers

PREAMBLE_ROWS = 30
_SAMPLE_ROWS = 50
_NUMBER_LIKE = re.compile(r"\W{0,3}\d")
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|mean|average):?", re.IGNORECASE)


@dataclass(frozen=True)
class Grid:
    path: Path
    delimiter: str
    cells: Cells  # rows × columns
    lines: NDArray[np.int64]
    header: list[str] | None
    notes: list[str]
    row_names: list[str] | None = None

    def place(self, row: int, column: int) -> str:
        line = f"{self.path}, line {self.lines[row]}"
        if self.header and self.header[column]:
            return f"{line}, column {quoted(self.header[column])}"
        return f"{line}, cell {column + 1 + (self.row_names is not None)}"

    def numbers(self, columns: list[int] | None = None, advice: str = "") -> NDArray[np.float64]:
        """The given columns (default all) as floats, with NaN where a value is missing."""
        if columns is None:
            return to_numbers(self.cells, self.delimiter, self.place, advice)
        return to_numbers(
            self.cells[:, columns],
            self.delimiter,
            lambda row, column: self.place(row, columns[column]),
            advice,
        )

    def complete_numbers(self) -> NDArray[np.float64]:
        values = self.numbers()
        if (missing := np.isnan(values)).any():
            row, column = divmod(int(missing.argmax()), values.shape[1])
            cell = quoted(self.cells[row, column])
            raise InputError(f"{self.place(row, column)}: a value is missing (the cell is {cell})")
        return values

    def with_row_names(self) -> "Grid":
        """This grid with its first column taken as names, not data."""
        return replace(
            self,
            cells=self.cells[:, 1:],
            header=self.header and self.header[1:],
            row_names=self.cells[:, 0].tolist(),
            notes=[*self.notes, "the first column holds row names"],
        )


def find_grid(rows: Rows, header: bool | None = None, advice: str = "") -> Grid:
    """The data in `rows`. `header` says whether column names come first, where that is known."""
    sample = [rows[i] for i in range(min(len(rows), PREAMBLE_ROWS + _SAMPLE_ROWS))]
    body = sample[len(sample) // 2 :]
    width = max(Counter(map(len, body)).items(), key=lambda item: item[::-1])[0]
    first = 0
    while first < len(sample) - 1 and _is_title(rows, first, width):
        first += 1

    names: list[str] | None = None
    notes = [f"skipped {counted(first, 'title line')}"] if first else []
    numeric = [
        column
        for column in range(width)
        if any(column < len(row) and is_number(row[column]) for row in body[-_SAMPLE_ROWS:])
    ]
    if header or (header is None and _is_header(rows, first, numeric, advice)):
        # Further rows of text are units, or the header itself below a title split at its spaces.
        last = first
        while last < len(sample) - 2 and _is_text(sample[last + 1], numeric):
            last += 1
        chosen = last if rows.delimiter == SPACES else first
        names = sample[chosen]
        notes.append(f"line {rows.lines[chosen]} is the header")
        if last > first:
            notes.append(f"skipped {counted(last - first, 'line')} of text beside the header")
        first = last + 1
    if first == len(rows):
        raise InputError(f"{rows.path} holds a header but no data")

    refuse_totals(rows, first)
    cells = _rectangle(rows, first, len(names or ()))
    if names is not None and len(names) < cells.shape[1]:
        if len(names) < cells.shape[1] - 1 or not _lacks_corner(rows, first):
            raise rows.error(
                first,
                f"rows have {cells.shape[1]} cells, but the header has {len(names)}. "
                "Numbers with decimal commas need semicolons between them, or quotes",
            )
        names = ["", *names]  # R writes no cell above its row names
    grid = Grid(rows.path, rows.delimiter, cells, rows.lines[first:], names, notes)
    if names is not None and len(names) > 1 and names[0] in ("", "Unnamed: 0"):
        return grid.with_row_names()
    return grid


def number_grid(rows: Rows) -> Grid:
    """The grid of a file that should hold only numbers, perhaps under names and beside names."""
    grid = find_grid(rows)
    if grid.row_names is None and grid.cells.shape[1] > 1:
        numbered = grid.header and all(map(is_number, grid.header[1:]))
        if numbered or _are_words(grid.cells[:, 0]):
            return grid.with_row_names()
    if grid.header is None:
        _refuse_lookalikes(grid)
    return grid


def doubt_of_decimal_commas(grid: Grid) -> str:
    """What to say of two columns of integers that could be one of numbers with decimal commas."""
    if grid.header or grid.row_names or grid.delimiter != "," or grid.cells.shape[1] != 2:
        return ""
    whole, fraction = grid.cells.T
    if not (np.strings.isdigit(np.strings.lstrip(whole, "-")) & np.strings.isdigit(fraction)).all():
        return ""
    return (
        f"If {whole[0]},{fraction[0]} is one number, write it as {whole[0]}.{fraction[0]}; "
        "a first line such as a,b says that it is two"
    )


def refuse_decimal_commas(grid: Grid) -> None:
    """For a key that takes one column as well as two. Columns of one kind have like sizes."""
    if doubt := doubt_of_decimal_commas(grid):
        whole, fraction = (np.strings.str_len(np.strings.lstrip(it, "-")) for it in grid.cells.T)
        signed_zero, all_zero = (grid.cells[:, 0] == "-0").any(), (grid.cells[:, 0] == "0").all()
        # 9 beside 10 is no difference in size.
        unlike = abs(np.median(whole) - np.median(fraction)) >= 0.5
        lesser, greater = sorted(abs(grid.cells.astype(float)).max(axis=0))
        one_range = set(whole) == set(fraction) and greater < 2 * lesser
        if signed_zero or all_zero or (unlike and not one_range):
            raise InputError(f"{grid.path} may be one column, with decimal commas. {doubt}")


def refuse_totals(rows: Rows, first: int) -> None:
    last = len(rows) - 1
    word = rows[last][0]
    if last > first and _TOTAL.fullmatch(word) and (rows.cells == word).sum() == 1:
        raise rows.error(last, f"{quoted(word)} starts a row of totals, not of data; remove it")


def _is_title(rows: Rows, index: int, width: int) -> bool:
    """Whether a leading row is text that is too short to be the header or data."""
    words = [cell for cell in rows[index] if cell]
    if is_number(words[0]) or is_missing(words[0]):
        return False
    following = rows[index + 1]
    if rows.delimiter == SPACES and len(words) > width:
        return not all(map(is_number, words[1:]))
    if len(rows[index]) >= width:
        return False
    if not any(map(is_number, following)):
        return True
    if len(words) == width - 1 and _may_be_short_header(rows, index, width):
        return False
    padded = rows.starts[index + 1] - rows.starts[index] >= width
    return not (padded and any(map(is_number, words)))


def _may_be_short_header(rows: Rows, index: int, width: int) -> bool:
    """Whether a row that is one cell short may name columns, and so must not be skipped."""
    if _lacks_corner(rows, index + 1):
        return True
    if width == 2 and rows.delimiter == ",":  # or one column, with decimal commas
        return bool(
            np.strings.isdigit(np.strings.lstrip(rows.cells[rows.starts[index + 1] :], "-")).all()
        )
    return width > 2 and rows.delimiter != SPACES


def _lacks_corner(rows: Rows, first: int) -> bool:
    """Whether rows start as R writes them: with a name or quoted number under no header cell."""
    column = rows.cells[rows.starts[first:-1]]
    return (rows.has_quotes or _are_words(column)) and _is_index(column)


def _is_text(row: list[str], numeric: list[int]) -> bool:
    cells = [row[column] for column in numeric if column < len(row)]
    return not any(map(is_number, cells)) and not all(
        is_missing(cell) or _NUMBER_LIKE.match(cell) for cell in cells
    )


def _is_header(rows: Rows, index: int, numeric: list[int], advice: str) -> bool:
    row = rows[index]
    if _is_text(row, numeric):
        return True
    if index + 1 == len(rows):
        return False
    first_column = rows.cells[rows.starts[index + 1 : -1]]
    if len(row) > 1 and not is_number(row[0]) and is_number(first_column[0]):
        # Numbered rows and columns, as pandas writes them.
        if _is_index(np.array(row[1:])) and _is_index(first_column):
            return True
        if row[1:] == first_column.tolist() and len(set(row)) == len(row):
            return True
    if not row[0] and _is_index(np.array(row[1:])) and _are_words(first_column):
        return True
    for column in numeric:
        cell = row[column] if column < len(row) else ""
        if not (is_number(cell) or is_missing(cell)):
            raise rows.error(
                index,
                f"{quoted(cell)} is not a number, and the line is no header of names alone{advice}",
            )
    return False


def _is_index(column: Cells) -> bool:
    """Whether cells count up from 0 or 1, or are distinct words."""
    cells = column.tolist()
    counts = (all(cell == str(i) for i, cell in enumerate(cells, start)) for start in (0, 1))
    return any(counts) or (len(set(cells)) == len(cells) and _are_words(column))


def _are_words(column: Cells) -> bool:
    return not any(
        is_missing(cell) or _NUMBER_LIKE.match(cell) or is_number(cell) for cell in column
    )


def _rectangle(rows: Rows, first: int, at_least: int) -> Cells:
    filled, widths = rows.filled[first:], np.diff(rows.starts[first:])
    width = max(int(filled.max()), at_least)
    if (widths < width).any():
        usual = int(np.bincount(widths).argmax())
        odd = int(np.argmax(widths != usual))
        if widths[odd] == usual:
            raise rows.error(first, f"{counted(usual, 'cell')}, but the header has {width}")
        example = rows.lines[first + np.argmax(widths == usual)]
        raise rows.error(
            first + odd, f"{counted(widths[odd], 'cell')}, where line {example} has {usual}"
        )
    if (widths == widths[0]).all():
        return rows.cells[rows.starts[first] :].reshape(len(widths), -1)[:, :width]
    return np.take(rows.cells, rows.starts[first:-1, None] + np.arange(width))


def _refuse_lookalikes(grid: Grid) -> None:
    """Refuse headerless files that read as numbers, but probably not as the numbers meant."""
    cells = grid.cells
    count, width = cells.shape
    if count > 1 and cells[0].tolist() == [str(column) for column in range(width)]:
        decimals = np.strings.find(cells[1:], ".") >= 0
        if decimals.all() and (width > 2 or count > 2) and width > 1:
            raise InputError(
                f"{grid.path}, line {grid.lines[0]}: 0, 1, ... may be data or the column numbers "
                "that pandas writes. Remove the line (header=False), or write its 0 as 0.0"
            )
    if grid.delimiter == "," and width > 1 and not (np.strings.find(cells, ".") >= 0).any():
        later = cells[:, 1:]
        padded = np.strings.startswith(later, "0") & (np.strings.str_len(later) > 1)
        padded &= np.strings.isdigit(later)
        if padded.any():
            row, column = divmod(int(padded.argmax()), width - 1)
            pair = quoted(",".join(cells[row, column : column + 2].tolist()))
            raise InputError(
                f"{grid.path}, line {grid.lines[row]}: {pair} may be one number or two. "
                "Write decimal points, and no thousands separators or leading zeros"
            )
