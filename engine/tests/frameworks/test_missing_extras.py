import sys

import pytest

import feedline as ds


@pytest.mark.parametrize(
    ("extra", "use"),
    [
        ("torch", lambda data: data.to_torch()),
        ("torch", lambda data: data.device_que(device="cuda")),
        ("mindspore", lambda data: data.to_mindspore()),
        ("ray", lambda data: ds.config.set_executor("ray")),
        ("torchvision", lambda data: ds.vision.from_torchvision(abs)),
    ],
)
def test_a_missing_extra_is_named(extra, use, monkeypatch):
    monkeypatch.setitem(sys.modules, extra, None)
    with pytest.raises(ImportError, match=rf"pip install 'feedline\[{extra}\]'"):
        use(ds.range(1))
