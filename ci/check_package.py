"""Run the main job from an installed wheel, then from a git URL, both outside the checkout."""

import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
# The scenarios that read the shipped goldens, and one that times the device queue.
SHORT_RUN = ["map.basic", "tfrecord.golden", "determinism.cifar-golden", "benchmark.device-queue"]
USER_TEST = """
import feedline as ds

def test_fixtures_need_no_conftest(cache_session, sample_data, golden):
    golden.check(ds.Cifar10Dataset(sample_data.cifar10().path, shuffle=False,
                                   cache=cache_session.cache()))
"""


def run(*command: object, cwd: Path) -> None:
    words = [str(word) for word in command]
    print("$", *words, flush=True)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run(words, cwd=cwd, env=environment, check=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        work, programs = root / "work", root / "venv" / "bin"
        work.mkdir()
        venv.create(root / "venv", with_pip=True)
        # Compiling every file of the dependencies would take longer than the checks.
        install = [programs / "pip", "install", "-q", "--disable-pip-version-check", "--no-compile"]

        run(sys.executable, "-m", "build", "--wheel", "--outdir", root, CHECKOUT, cwd=work)
        run(*install, *root.glob("*.whl"), cwd=work)
        run(programs / "feedline-conform", "-v", cwd=work)
        if left := os.listdir(work):
            sys.exit(f"feedline-conform left {left} in its working folder")
        (work / "test_user.py").write_text(USER_TEST)
        run(programs / "pytest", "-q", "--golden-update", cwd=work)
        run(programs / "pytest", "-q", cwd=work)

        run(*install, "--force-reinstall", "--no-deps", f"git+{CHECKOUT.as_uri()}", cwd=work)
        run(programs / "feedline-conform", "-v", *SHORT_RUN, cwd=work)


if __name__ == "__main__":
    main()
