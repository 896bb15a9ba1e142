"""Imports the libraries that only some features need."""

import importlib
from typing import Any


def require(extra: str, feature: str) -> Any:
    """The module that the extra of the same name installs."""
    try:
        return importlib.import_module(extra)
    except ModuleNotFoundError as error:
        if error.name != extra:
            raise
        raise ModuleNotFoundError(
            f"{feature} needs {extra}; install it with: pip install 'feedline[{extra}]'", name=extra
        ) from None
