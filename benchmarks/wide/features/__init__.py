"""Every feature that is timed."""

from ..case import cases_of
from . import general, operators, sources, vision

FEATURES = [*sources.FEATURES, *operators.FEATURES, *general.FEATURES, *vision.FEATURES]
CASES = {case.name: case for feature in FEATURES for case in cases_of(feature)}
