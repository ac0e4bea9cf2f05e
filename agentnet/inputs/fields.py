"""What every section of a config is made of: the base model and the field types."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, get_args, get_origin

import numpy as np
from numpy.typing import NDArray
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from agentnet.errors import InputError, suggestion
from agentnet.exact import ExactDict, exact_copy, from_bytes
from agentnet.inputs.code import UserCode
from agentnet.version import FORMAT

# How a saved config names code of an installed library: "import module:name".
INSTALLED = "import "
# Keys whose values go to the user's own code, and so must reach it exactly.
PASSED_ON = ("options", "attributes")
# The suffix of a file that holds such values, where YAML would change them.
EXACT = ".exact"
# Keys whose arrays may have one column as well as two, with nothing else to tell which.
_OF_ANY_WIDTH = ("values", "features", "coordinates", "inputs", "test_inputs")


@dataclass
class Sources:
    """The validation context: where paths start from, and the hash of each file that was read."""

    folder: Path = field(default_factory=Path.cwd)
    hashes: dict[str, str] = field(default_factory=dict)
    # Files to read in place of the ones that the config names.
    instead: Mapping[str, Path] = field(default_factory=dict)
    # For files of code that the config names: the text to run, as `UserCode.to_wire` gives it.
    code: Mapping[str, dict[str, Any]] = field(default_factory=dict)
    # The format of the run folder that the config was saved in.
    format: int = FORMAT
    # Some code from each file that the config names.
    loaded: dict[str, UserCode] = field(default_factory=dict)

    # Doubts about how a file was read.
    notes: list[str] = field(default_factory=list)

    def locate(self, name: str | Path) -> Path:
        path = self.instead.get(str(name)) or self.folder / os.path.expanduser(name)
        if not os.path.isfile(path):
            raise InputError(f"there is no file {path}")
        try:
            with path.open("rb") as file:
                self.hashes[str(name)] = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        return path.resolve()


def kind_from_word(given: object) -> object:
    """One word in place of a section names its kind."""
    return {"kind": given.lower()} if isinstance(given, str) else given


def kind_or_function(given: object) -> object:
    """As `kind_from_word`, where a function or `file.py:f` means the kind `python`."""
    if callable(given) or (isinstance(given, str) and ":" in given):
        return {"kind": "python", "function": given}
    return kind_from_word(given)


class Section(BaseModel):
    """A mapping in a config. Unknown keys are refused; letter case is forgiven."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,
        validate_by_name=True,
        serialize_by_alias=True,
    )

    # The keys that make a config saved in format 1 compute what it did then.
    in_format_1: ClassVar[dict[str, Any]] = {}

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, given: Any, info: ValidationInfo) -> Any:
        if not isinstance(given, Mapping):
            return given
        if info.context and info.context.format == 1:
            given = {**cls.in_format_1, **given}
        fields = {declared.alias or name: declared for name, declared in cls.model_fields.items()}
        tidy = {}
        for typed, value in given.items():
            key = typed if typed in cls.model_fields else str(typed).lower()
            declared = fields.get(key) or cls.model_fields.get(key)
            if declared is None:
                raise InputError(f"unknown key {typed!r}{suggestion(key, fields)}")
            if key in tidy:
                raise InputError(f"the key {key!r} is given twice")
            accepted = _accepted(declared.annotation)
            if isinstance(value, np.generic):
                value = value.item()
            for entry in value if isinstance(value, list) else [value]:
                if isinstance(entry, bool) and not {bool, Any} & accepted:
                    raise InputError(f"{key} cannot be {str(entry).lower()}")
            tidy[key] = (
                value.lower() if isinstance(value, str) and value.lower() in accepted else value
            )
        return tidy

    @field_validator(*PASSED_ON, check_fields=False, mode="wrap")
    @classmethod
    def _kept_exactly(cls, given: Any, handler: Any, info: ValidationInfo) -> ExactDict:
        if isinstance(given, str) and given.endswith(EXACT):
            given = from_bytes(_sources(info).locate(given).read_bytes())
        return exact_copy(str(info.field_name), handler(given))

    def model_dump(self, **how: Any) -> dict[str, Any]:
        dumped: dict[str, Any] = _with_exact_values(self, super().model_dump(**how))
        return dumped


def _with_exact_values(value: Any, dumped: Any) -> Any:
    """Pydantic dumps an `ExactDict` as any other dict."""
    if isinstance(value, ExactDict):
        return value
    if isinstance(value, Section) and isinstance(dumped, dict):
        held = vars(value)
        for key, entry in dumped.items():
            if isinstance(entry, dict | list):
                dumped[key] = _with_exact_values(held.get(key), entry)
    if isinstance(value, list) and value and isinstance(value[0], Section):
        return list(map(_with_exact_values, value, dumped))
    return dumped


def _accepted(annotation: Any) -> set[Any]:
    """The types and literal values that a field's annotation mentions at its top level."""
    if get_origin(annotation) is Annotated:
        return _accepted(get_args(annotation)[0])
    if get_origin(annotation) is Literal:
        return set(get_args(annotation))
    return {annotation}.union(*map(_accepted, get_args(annotation)))


def _sources(info: ValidationInfo) -> Sources:
    return info.context or Sources()


def _array(given: Any, info: ValidationInfo) -> NDArray[np.float64]:
    if isinstance(given, str | Path):
        from agentnet.inputs.arrays import read_array

        name, colon, key = str(given).rpartition(":")
        if colon and name.lower().endswith((".npz", ".mat")):
            given = read_array(_sources(info).locate(name), key)
        else:
            sources = _sources(info)
            any_width = info.field_name in _OF_ANY_WIDTH and sources.format > 1
            given = read_array(sources.locate(given), notes=sources.notes, any_width=any_width)
    try:
        array = np.asarray(given.toarray() if hasattr(given, "toarray") else given)
    except ValueError:
        raise InputError("the rows of this array differ in length") from None
    if array.dtype.kind not in "biuf":
        raise InputError("expected a list of real numbers, or the name of a file that holds one")
    if array.size == 0:
        raise InputError("the array is empty")
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0].tolist()
        raise InputError(f"the entry at {place} is not a finite number")
    return np.array(array, dtype=np.float64, order="C")


def _file(given: Any, info: ValidationInfo) -> Path:
    if not isinstance(given, str | Path):
        raise InputError("expected the name of a file")
    return _sources(info).locate(given)


def _code(given: Any, info: ValidationInfo) -> UserCode:
    if isinstance(given, UserCode):
        return given
    if callable(given):
        return UserCode.from_object(given)
    file, colon, name = str(given).rpartition(":")
    if colon and file.startswith(INSTALLED):
        return UserCode.from_installed(file.removeprefix(INSTALLED), name)
    if not colon or not file.endswith(".py"):
        raise InputError(f"expected file.py:name, not {given!r}")
    sources = _sources(info)
    if file in sources.code:
        code = UserCode.from_wire(sources.code[file] | {"name": name})
    else:
        code = UserCode.from_file(sources.locate(file), name)
    sources.hashes[file] = hashlib.sha256(code.files[code.file]).hexdigest()
    sources.loaded[file] = code
    return code


_AS_IS = PlainSerializer(lambda value: value, return_type=Any)

Array = Annotated[
    NDArray[np.float64],
    PlainValidator(_array),
    _AS_IS,
    WithJsonSchema({"type": ["array", "number", "string"], "x-agentnet": "array"}),
]
InputFile = Annotated[
    Path, PlainValidator(_file), _AS_IS, WithJsonSchema({"type": "string", "x-agentnet": "file"})
]
Code = Annotated[
    UserCode,
    PlainValidator(_code),
    _AS_IS,
    WithJsonSchema({"type": "string", "x-agentnet": "file.py:name"}),
]
Probability = Annotated[float, Field(ge=0, le=1)]


class Kinds:
    """A table from each `kind` to its section as "module:Class", imported only when it is used.

    `Annotated[Base, table.validator, ANY_KIND]` is a field that holds any of them.
    """

    def __init__(self, table: dict[str, str], default: str | None = None) -> None:
        self.table = table
        self.default = default
        self.validator = PlainValidator(self._validate)

    def __getitem__(self, kind: str) -> type[Section]:
        module, name = self.table[kind].split(":")
        section: type[Section] = getattr(import_module(module), name)
        return section

    def _validate(self, given: Any, info: ValidationInfo) -> Section:
        if isinstance(given, Section):
            return given
        if isinstance(given, str):
            given = {"kind": given}
        if not isinstance(given, Mapping):
            raise InputError("expected a mapping with a `kind`")
        named = [value for key, value in given.items() if str(key).lower() == "kind"]
        kind = str(named[0]).lower() if named else self.default
        if kind is None:
            raise InputError(f"`kind` is missing; it is one of {', '.join(self.table)}")
        if kind not in self.table:
            raise InputError(f"unknown kind {kind!r}{suggestion(kind, self.table)}")
        return self[kind].model_validate(given, context=info.context)


ANY_KIND = PlainSerializer(lambda section: section.model_dump(), return_type=Any)


def shaped(key: str, array: NDArray[np.float64], **sizes: int | None) -> NDArray[np.float64]:
    """`array` with one axis for each named size; None is any size.

    Text and MATLAB files store a vector as a single row or column, so those pass as vectors.
    """
    if len(sizes) == 1 and array.size == max(array.shape, default=1):
        array = array.reshape(-1)
    wanted = sizes.values()
    if array.ndim != len(sizes) or any(
        size not in (None, found) for size, found in zip(wanted, array.shape, strict=True)
    ):
        expected = " × ".join(name if n is None else f"{name} ({n})" for name, n in sizes.items())
        found = " × ".join(map(str, array.shape)) or "a single number"
        raise InputError(f"{key}: expected the shape {expected}, found {found}")
    return array
