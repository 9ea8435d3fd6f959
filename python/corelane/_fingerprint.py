"""A digest of a callable's code and state, which is the same in every run of a program.

The user's own functions and classes count with their code, and with all that they refer to.
Installed libraries count by name and version.
"""

from __future__ import annotations

import copyreg
import dis
import functools
import hashlib
import importlib
import os
import site
import sys
import sysconfig
import types
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ._seeding import closed_over, names_in

_ATOMS = type(None), bool, int, float, complex, str, type(Ellipsis), type(NotImplemented)
# What a class has that says nothing of what it does.
_IDLE_MEMBERS = frozenset(
    {"__dict__", "__weakref__", "__module__", "__doc__", "__firstlineno__", "_abc_impl"}
    | {"__annotations__", "__dataclass_fields__", "__dataclass_params__", "__slotnames__"}
)
_DESCRIPTORS = types.MemberDescriptorType, types.GetSetDescriptorType


@functools.cache
def _library_folders() -> tuple[str, ...]:
    folders = sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()
    return (*(os.path.join(folder, "") for folder in folders), os.path.dirname(__file__) + os.sep)


def _library_version(module_name: str | None) -> str | None:
    """None for the user's own code."""
    top = (module_name or "").partition(".")[0]
    if top in sys.builtin_module_names:
        return ""
    package = sys.modules.get(top)
    path = getattr(sys.modules.get(module_name or ""), "__file__", None)
    path = path or getattr(package, "__file__", None)
    if top == "__main__" or not path or not path.startswith(_library_folders()):
        return None
    return str(getattr(package, "__version__", None) or os.stat(path).st_mtime_ns)


def _imports(code: types.CodeType, package: str | None) -> Iterator[types.ModuleType]:
    """The modules that it imports when it runs."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            name = "." * level.argval + step.argval
            module = importlib.import_module(name, package)
            yield __import__(module.__name__, fromlist=members.argval or ())
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _imports(constant, package)


def _used_members(values: Iterable[Any], names: list[str]) -> list[Any]:
    """The values, with each of the user's modules as only those of its members that are named."""
    found, opened = list(values), set()
    for index, value in enumerate(found):
        if isinstance(value, types.ModuleType) and _library_version(value.__name__) is None:
            found[index] = value.__name__
            if value not in opened:
                opened.add(value)
                found += [vars(value)[name] for name in names if name in vars(value)]
    return found


def _function_parts(function: types.FunctionType) -> list[Any]:
    state = [function.__defaults__, function.__kwdefaults__, vars(function)]
    if (version := _library_version(function.__globals__.get("__name__"))) is not None:
        is_made = "<" in function.__code__.co_qualname  # by another function, from its arguments
        name = function.__module__, function.__qualname__, function.__code__.co_firstlineno
        return [name, version, *([*state, *closed_over(function)] if is_made else [])]
    code, scope = function.__code__, function.__globals__
    names = sorted(set(names_in(code)))
    used = [scope[name] for name in _global_names(code) if name in scope]
    reached = *closed_over(function), *used, *_imports(code, scope.get("__package__"))
    return [code, *state, *_used_members(reached, names)]


def _global_names(code: types.CodeType) -> Iterator[str]:
    steps = dis.get_instructions(code)
    yield from (step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _global_names(constant)


def _named_parts(value: type | types.ModuleType) -> list[Any]:
    is_class = isinstance(value, type)
    module = value.__module__ if is_class else value.__name__
    name = getattr(value, "__qualname__", "") if is_class else ""
    if (version := _library_version(module)) is not None:
        return [module, name, version]
    if isinstance(value, type):
        members = {key: v for key, v in vars(value).items() if key not in _IDLE_MEMBERS}
        return [name, value.__bases__, members]
    if not (vars(value).get("__file__") or ".py").endswith(".py"):
        raise TypeError(f"the code of the module {module} cannot be read")
    return [{key: member for key, member in vars(value).items() if not key.startswith("__")}]


def _reduced_parts(value: Any) -> list[Any]:
    reduce = copyreg.dispatch_table.get(type(value))
    reduced: Any = reduce(value) if reduce else value.__reduce_ex__(4)
    if not isinstance(reduced, str):
        return [*reduced[:3], *(list(items or ()) for items in reduced[3:5])]
    module = getattr(value, "__module__", None) or type(value).__module__
    if (version := _library_version(module)) is not None:
        return [module, reduced, version]
    if hasattr(value, "__wrapped__"):
        return [value.__wrapped__]
    raise TypeError(f"the code of {reduced} cannot be read")


def _parts(value: Any) -> Iterable[Any]:
    """What the value is made of."""
    kind = type(value)
    if kind is list or kind is tuple:
        return value  # type: ignore[no-any-return]
    if kind is dict or kind is types.MappingProxyType:
        return value.items()  # type: ignore[no-any-return]
    if isinstance(value, set | frozenset):
        return sorted(map(fingerprint, value))
    if kind is types.FunctionType:
        return _function_parts(value)
    if kind is types.CodeType:
        counts = value.co_argcount, value.co_kwonlyargcount, value.co_flags
        names = value.co_names, value.co_varnames
        return value.co_code, value.co_exceptiontable, value.co_consts, names, counts
    if isinstance(value, type | types.ModuleType):
        return _named_parts(value)
    if kind is types.MethodType:
        return value.__self__, value.__func__
    if kind is staticmethod or kind is classmethod:
        return [value.__func__]
    if kind is property:
        return value.fget, value.fset
    if kind is functools.cached_property:
        return [value.func]
    if isinstance(value, (*_DESCRIPTORS, np.random.RandomState)):  # a cacheable step draws nothing
        return ()
    if kind is np.ndarray and not value.dtype.hasobject:
        return (
            str(value.dtype),
            value.shape,
            np.ascontiguousarray(value).reshape(-1).view("u1").data,
        )
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        plain = value.as_subclass(torch.Tensor).detach().cpu().contiguous()
        content = plain.reshape(-1).view(torch.uint8).numpy()
        return kind, str(plain.dtype), tuple(plain.shape), content, vars(value)
    return _reduced_parts(value)


class _Walk:
    def __init__(self) -> None:
        self.hash = hashlib.blake2b(sys.implementation.cache_tag.encode(), digest_size=16)
        self._seen: dict[int, tuple[int, Any]] = {}  # each is kept, or its id could be used again

    def _write(self, tag: str, content: bytes | memoryview = b"") -> None:
        self.hash.update(f"{tag} {len(content)} ".encode())
        self.hash.update(content)

    def add(self, value: Any) -> None:
        kind = type(value)
        if kind in _ATOMS:
            self._write("atom", ascii(value).encode())
        elif kind is bytes or kind is memoryview:
            self._write("bytes", memoryview(value).cast("B") if len(value) else b"")
        elif id(value) in self._seen:
            self._write("again", str(self._seen[id(value)][0]).encode())
        else:
            if kind is not tuple:  # equal ones are shared or not, as the compiler pleases
                self._seen[id(value)] = len(self._seen), value
            self._write(kind.__name__)
            for part in _parts(value):
                self.add(part)
            self._write("end")


def fingerprint(value: Any) -> bytes:
    """Raises whatever keeps a part of the value from being read, as pickling would."""
    walk = _Walk()
    walk.add(value)
    return walk.hash.digest()
