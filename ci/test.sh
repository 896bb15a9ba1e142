#!/usr/bin/env bash
# The README's test command, then the tests that need optional libraries.
set -euo pipefail
python3 -m venv venv && venv/bin/pip install tox && venv/bin/tox
venv/bin/tox -e extras
venv/bin/tox -e ray
venv/bin/tox -e remote
venv/bin/tox -e soak -- --minutes 0.1
