"""Runs the examples in the README, CONTRIBUTING.md and the docs as they are written."""

import re
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
from ray_support import two_nodes

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
ON_RAY = 'set_executor("ray")'


def code_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.S | re.M))


def case(page):
    needs_torch = re.search(r"^(import|from) (torch|albumentations)\b", code_of(page), re.M)
    marks = [pytest.mark.extras] if needs_torch else []
    if re.search(r"^(import|from) torchvision\b", code_of(page), re.M):
        marks = [pytest.mark.torchvision]
    if ON_RAY in code_of(page):
        marks = [pytest.mark.ray]
    return pytest.param(page, id=str(page.relative_to(ROOT)), marks=marks)


@pytest.fixture
def cluster_if_needed(page):
    with two_nodes() if ON_RAY in code_of(page) else nullcontext():
        yield


@pytest.mark.usefixtures("cluster_if_needed")
@pytest.mark.parametrize("page", [case(page) for page in PAGES if code_of(page)])
def test_the_code_on_a_page_runs(page, tmp_path):
    code = code_of(page)
    (tmp_path / "test_page.py").write_text(code)
    runs = [[]]
    if "def test_" in code:
        updates = [["-m", "pytest", "--golden-update"]] if "golden.check" in code else []
        runs = [*updates, ["-m", "pytest"]]
    for arguments in runs:
        command = [sys.executable, *arguments, "test_page.py"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=150)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
