"""Gives one thread's torch draws a generator of their own. Importing this imports torch."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_TAKE_A_GENERATOR = frozenset(
    {
        *("rand", "randn", "randint", "randperm", "normal", "bernoulli", "multinomial"),
        *("poisson", "binomial", "_sample_dirichlet", "_standard_gamma"),
        *("uniform_", "normal_", "bernoulli_", "random_", "exponential_", "geometric_"),
        *("cauchy_", "log_normal_"),
    }
)
# These take a generator only in recent versions, so an empty tensor is filled instead.
_FILLED_BY = {"rand_like": "uniform_", "randn_like": "normal_", "randint_like": "random_"}


class OwnGenerator(TorchFunctionMode):  # type: ignore[misc]
    """A mode belongs to its thread, so the global generator is neither read nor changed.

    Seeding that one under a lock would serialise the workers, and still race with the training
    loop's own draws.
    """

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._generator = torch.Generator().manual_seed(seed)

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        if kwargs.get("generator") is None:
            if name in _TAKE_A_GENERATOR:
                kwargs = {**kwargs, "generator": self._generator}
            elif name in _FILLED_BY:
                bounds = [*args[1:], *(kwargs.pop(key) for key in ("low", "high") if key in kwargs)]
                fill = getattr(torch.empty_like(args[0], **kwargs), _FILLED_BY[name])
                return fill(*bounds, generator=self._generator)
        return function(*args, **kwargs)
