import numpy as np
import pytest

from . import report
from .coverage import names_without_a_case
from .sameness import difference, summarise

ROWS = [[np.arange(12.0).reshape(3, 4) * row, np.array(f"row {row}")] for row in range(1, 9)]


def test_every_public_name_has_a_case():
    assert names_without_a_case() == []


def test_a_new_public_name_is_noticed(monkeypatch):
    monkeypatch.setattr("feedline.Dataset.window", lambda self: self, raising=False)
    assert "Dataset.window" in names_without_a_case()


@pytest.mark.parametrize(
    ("other", "random", "complaint"),
    [
        (ROWS[:-1], True, "shapes"),
        ([row[:1] for row in ROWS], True, "columns"),
        ([[x.astype(np.float32), name] for x, name in ROWS], True, "type"),
        ([[x * 2, name] for x, name in ROWS], True, "values"),
        ([[x[::-1], name] for x, name in ROWS], False, "values"),
        ([[x, np.array("other")] for x, _ in ROWS], False, "column 1: values"),
        (ROWS[::-1], False, "values"),
    ],
)
def test_other_work_is_noticed(other, random, complaint):
    assert complaint in difference(summarise(ROWS), summarise(other), random)


def test_random_work_may_differ_in_order():
    assert difference(summarise(ROWS), summarise(ROWS[::-1]), random=True) is None


def test_the_ratio_is_to_the_fastest_peer_at_its_best_setting():
    result = {"feedline": 2, "mindspore": 6, "torchvision": 8, "torchvision_workers": 5}
    assert "| Pad | 2.5 | 2.5† |" in report.by_feature({"Pad/tiny/batched": result})
