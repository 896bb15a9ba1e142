"""Runs the pipeline rules in this process, and small loaders to run them on."""

import numpy as np

from feedline_conformance.checking.rules import RULES, judge
from feedline_conformance.checking.settings import Settings
from feedline_conformance.checking.trial import Trial


def verdicts(make, only=RULES, **settings):
    trial = Trial(make, Settings(**settings))
    return {rule: judge(rule, trial) for rule in only}


def with_outcome(outcome, found):
    return {rule: each.detail for rule, each in found.items() if each.outcome == outcome}


def assert_clean(make, passed=(), **settings):
    found = verdicts(make, **settings)
    failed = with_outcome("failed", found)
    assert not failed, failed
    assert set(passed) <= with_outcome("passed", found).keys(), found
    return found


def proof_of(rule, make, also=(), **settings):
    """The message of `rule`. It must fail, and no other rule but those in `also`."""
    found = verdicts(make, **settings)
    failed = with_outcome("failed", found)
    assert failed.keys() == {rule, *also}, found
    return failed[rule]


class Epochs:
    """Each `iter()` is `rows(epoch)`."""

    def __init__(self, rows):
        self.rows, self.epoch = rows, 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        return iter(self.rows(self.epoch))


def generator(*labels):
    return np.random.default_rng(labels)
