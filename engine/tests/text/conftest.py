import pytest

from feedline.sources.text import lines


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.txt", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write


@pytest.fixture(params=[1, 40, lines.CHUNK_CHARACTERS], ids="chunks of {}".format)
def any_chunk_size(request, monkeypatch):
    monkeypatch.setattr(lines, "CHUNK_CHARACTERS", request.param)
