"""Every feature that is timed."""

from ..case import cases_of
from . import vision

FEATURES = [*vision.FEATURES]
CASES = {case.name: case for feature in FEATURES for case in cases_of(feature)}
