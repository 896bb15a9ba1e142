import pytest

from feedline_conformance.goldens.check import check_golden
from feedline_conformance.goldens.reference import REFERENCES
from feedline_golden import golden_path


@pytest.mark.parametrize("name", REFERENCES)
def test_the_reference_reproduces_the_shipped_golden(name, sample_data):
    check_golden(golden_path(name), REFERENCES[name](sample_data))


def test_every_shipped_golden_has_a_reference():
    assert {path.stem for path in golden_path("any").parent.glob("*.npz")} == set(REFERENCES)
