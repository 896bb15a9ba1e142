"""Outside the checkout, run the downstream example and the main job from a wheel, then from git."""

import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
# The scenarios that read the shipped goldens, and one that times the device queue.
SHORT_RUN = ["map.basic", "tfrecord.golden", "determinism.cifar-golden", "benchmark.device-queue"]


def run(*command: object, cwd: Path) -> None:
    words = [str(word) for word in command]
    print("$", *words, flush=True)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run(words, cwd=cwd, env=environment, check=True)


def check_typed(wheel: Path) -> None:
    packages = [each for each in zipfile.Path(wheel).iterdir() if (each / "__init__.py").exists()]
    untyped = [each.name for each in packages if not (each / "py.typed").exists()]
    if untyped or not packages:
        sys.exit(f"the wheel has {len(packages)} packages, and no py.typed in {untyped}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        work, downstream = root / "work", root / "downstream"
        work.mkdir()
        shutil.copytree(
            CHECKOUT / "examples" / "downstream", downstream, ignore=shutil.ignore_patterns(".*")
        )
        # The example's tox environment holds the wheel alone, so the later checks share it.
        programs = downstream / ".tox" / "tests" / "bin"
        install = [programs / "pip", "install", "-q", "--disable-pip-version-check"]

        run(sys.executable, "-m", "build", "--wheel", "--outdir", root, CHECKOUT, cwd=work)
        (wheel,) = root.glob("*.whl")
        check_typed(wheel)
        # Compiling every file of the dependencies would take longer than the checks.
        os.environ.update(FEEDLINE=str(wheel), PIP_COMPILE="false")
        run(sys.executable, "-m", "tox", cwd=downstream)
        run(programs / "feedline-conform", "-v", cwd=work)
        if left := os.listdir(work):
            sys.exit(f"feedline-conform left {left} in its working folder")

        run(*install, "--force-reinstall", "--no-deps", f"git+{CHECKOUT.as_uri()}", cwd=work)
        run(programs / "feedline-conform", "-v", *SHORT_RUN, cwd=work)


if __name__ == "__main__":
    main()
