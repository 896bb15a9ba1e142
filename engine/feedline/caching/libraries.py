"""Which code belongs to an installed library, and what stands for it in a cache's version."""

import functools
import importlib.util
import os
import sys
import sysconfig
import time
from pathlib import PurePath

import xxhash

from feedline.caching.stamps import edited_since

# Rows can depend on these without any user code naming them.
_BUILT_IN = ("sys", "feedline", "PIL", "cv2", "numpy", "pyarrow", "simplejpeg")
_DISTRIBUTIONS = ("feedline-", "pillow", "opencv", "numpy-", "pyarrow-", "simplejpeg-")
_BINARY_HEAD_BYTES = 1 << 16  # holds the linker's digest of the rest
_LOADED_AT = time.time_ns()
_OWN_FOLDER = os.path.dirname(os.path.dirname(__file__))
_PREFIXES = (sysconfig.get_path("stdlib") + os.sep, _OWN_FOLDER + os.sep, "<frozen ")


def _is_installed(path: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(PurePath(path).parts)


@functools.cache
def is_library_file(path: str) -> bool:
    return _is_installed(path) or path.startswith(_PREFIXES) or path.endswith(".so")


def is_library(module: str) -> bool:
    top = module.partition(".")[0]
    if top in sys.builtin_module_names:
        return True
    if top == "__main__":  # under a profiler or a debugger, its file is theirs
        return False
    path = _module_file(module) or _module_file(top)
    return path is not None and is_library_file(path)


def library(module: str, name: str = "") -> list[str]:
    """What stands for a library's module, or for something in it."""
    top = module.partition(".")[0]
    facts = [module, name, _stamp_module(module), _stamp_module(top), _stamp_package(top)]
    if top in ("torch", "torchvision"):
        torch = sys.modules.get("torch")
        facts.append(str(torch.get_default_dtype()) if torch else "torch.float32")
    return facts


@functools.cache
def stamp_built_ins() -> str:
    """Like every stamp here, it is the same on hosts that installed the same builds."""
    files = (PurePath(path) for name in _BUILT_IN if (path := _module_file(name)))
    folders = {file.parents[1] for file in files if file.name == "__init__.py"}
    names = (name.lower() for folder in folders for name in os.listdir(folder))
    releases = {n for n in names if n.startswith(_DISTRIBUTIONS) and n.endswith(".dist-info")}
    return " ".join([*map(_stamp_module, _BUILT_IN), *sorted(releases)])


def own_modules() -> set[str]:
    """The names of the user's loaded modules."""
    paths = {name: _module_file(name) for name in list(sys.modules) if not name.startswith("__")}
    return {name for name, at in paths.items() if isinstance(at, str) and not is_library_file(at)}


def edited_modules() -> list[str]:
    """The files of the user's loaded modules that a new process would find changed."""
    paths = set(map(_module_file, own_modules()))
    return sorted(path for path in paths if path and edited_since(path, _LOADED_AT))


def _module_file(name: str) -> str | None:
    """Where a loaded module, or any top-level one, comes from. Nothing is imported."""
    if name in sys.modules:
        return getattr(sys.modules[name], "__file__", None)
    spec = None if "." in name else importlib.util.find_spec(name)
    return spec.origin if spec else None


def _stamp(path: str | None) -> str:
    """By content, since a file's times say when this host installed it."""
    if not (path and os.path.isfile(path)):
        return ""
    with open(path, "rb", buffering=0) as file:
        content = file.read(_BINARY_HEAD_BYTES if path.endswith(".so") else -1)
    return f"{os.path.getsize(path)} {xxhash.xxh3_64_hexdigest(content)}"


@functools.cache
def _stamp_module(name: str) -> str:
    standard = name.partition(".")[0] in sys.stdlib_module_names
    return sys.version if standard else _stamp(_module_file(name))


@functools.cache
def _stamp_package(name: str) -> str:
    """Changes when any module of an installed package changes, whatever its version number."""
    path = _module_file(name) or ""
    if not (path.endswith("__init__.py") and _is_installed(path)):
        return ""
    stamps = []
    for folder, subfolders, names in os.walk(os.path.dirname(path)):
        subfolders[:] = set(subfolders) - {"__pycache__", "include", "tests"}
        stamps += [_stamp(f"{folder}/{each}") for each in names if each.endswith((".py", ".so"))]
    return xxhash.xxh3_128_hexdigest(" ".join(sorted(stamps)).encode())
