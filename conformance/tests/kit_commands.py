"""Runs the kit's command, and pytest itself, as a user would."""

import os
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).parent
CONFORM = [sys.executable, "-P", "-m", "feedline_conformance"]


def run(command, cwd, **environment):
    environment = {**os.environ, "COLUMNS": "250", **environment}
    environment.pop("FORCE_COLOR", None)
    return subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=150
    )


def conform(*arguments, cwd=TESTS, **environment):
    return run([*CONFORM, *arguments], cwd, **environment)


def run_pytest(folder, *arguments):
    return run([sys.executable, "-B", "-m", "pytest", "-q", *arguments], folder)
