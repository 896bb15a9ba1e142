"""From `pkg.module:make` or `file.py:make` to the dataset that it stands for."""

import importlib
import importlib.machinery
import importlib.util
import os
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from types import ModuleType

from feedline.caching.indexable import CachedDataset
from feedline.errors import summary
from feedline.frameworks.pytorch import TorchLoader
from feedline.plan.node import Node
from feedline.readable import Readable


class TargetError(Exception):
    """The command line does not lead to a dataset."""


def load_plan(target: str) -> Node:
    if not isinstance(found := load(target), Node):
        raise TargetError(
            f"{target} gave the result of cached(), which has no plan; wrap it in GeneratorDataset"
        )
    return found


def load(target: str) -> Node | CachedDataset:
    place, _, name = target.rpartition(":")
    if not place or not name:
        raise TargetError(f"expected pkg.module:name or file.py:name, not {target!r}")
    # A script that parses its arguments on import must not be given ours.
    sys.argv = [place]
    is_file = place.endswith(".py") or os.sep in place
    if is_file and not os.path.isfile(place):
        raise TargetError(f"there is no file {place}")
    sys.path.insert(0, str(Path(place).resolve().parent) if is_file else os.getcwd())
    with _blaming(f"importing {place}"):
        module = _import_file(Path(place).resolve()) if is_file else importlib.import_module(place)
    try:
        found = reduce(getattr, name.split("."), module)
    except AttributeError:
        raise TargetError(f"{place} has nothing named {name!r}") from None
    with _blaming(f"calling {name}()"):
        made: object = found() if callable(found) else found
    if isinstance(made, Readable | TorchLoader):
        return made._plan
    if isinstance(made, CachedDataset):
        return made
    raise TargetError(f"{target} gave a {type(made).__name__}, not a feedline dataset")


def _import_file(path: Path) -> ModuleType:
    """Under its own name, by which worker processes can import it too, unless that is taken."""
    name = path.stem
    if name in sys.modules or "." in name:
        name = f"_feedline_target_{name.replace('.', '_')}"
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


@contextmanager
def _blaming(action: str) -> Iterator[None]:
    """Turn a failure of the user's code into a message with their file and line."""
    try:
        yield
    except (Exception, SystemExit) as error:
        own = str(Path(__file__).parents[1]), sysconfig.get_path("stdlib"), "<frozen"
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if not frame.filename.startswith(own)]
        theirs = [frame for frame in theirs if frame.filename == theirs[0].filename]
        where = f" at {theirs[-1].filename}:{theirs[-1].lineno}" if theirs else ""
        raise TargetError(f"{action} failed{where}: {summary(error)}") from error
