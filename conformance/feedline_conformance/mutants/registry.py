"""Every mutant, by its label."""

from . import admin, caching, fusing, ordering, queues, records, rows
from .base import Mutant

MUTANTS: dict[str, type[Mutant]] = {
    member.label(): member
    for module in (rows, ordering, caching, records, fusing, queues, admin)
    for name, member in vars(module).items()
    if isinstance(member, type) and issubclass(member, Mutant)
    if member.__module__ == module.__name__ and not name.startswith("_")
}

#: A quick mutant for each group of scenarios.
SHORT_FORM = (
    "drops-the-last-row",
    "stores-nothing",
    "passes-a-part-for-the-whole",
    "pads-with-zeros",
    "swallows-source-errors",
    "repeats-when-dry",
    "admin-always-succeeds",
    "key-ignores-files",
)
