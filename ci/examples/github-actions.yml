# For a project that uses feedline. Copy it to .github/workflows/conformance.yml, and list feedline
# in requirements-test.txt.
name: Data conformance

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  # feedline, mindspore, tfdata, torch, or your own adapter: my_package.testing:MyAdapter
  ENGINE: torch

jobs:
  conformance:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
          cache: pip
          cache-dependency-path: requirements-test.txt
      - run: pip install -r requirements-test.txt .

      - name: Run the project's tests, with their fixtures and goldens
        run: pytest

      - name: Check the engine
        if: ${{ !cancelled() }}
        run: feedline-conform --engine "$ENGINE" --report reports/scenarios

      # Commit a baseline: take reports/baseline.json from a run's artifact, or write one with --save.
      - name: Compare speed with the baseline
        if: ${{ !cancelled() }}
        run: |
          options=(--engine "$ENGINE" --report reports/bench --save reports/baseline.json)
          if [ -f baseline.json ]; then options+=(--baseline baseline.json); fi
          feedline-conform bench "${options[@]}"

      - name: Merge the reports into one page
        if: ${{ !cancelled() }}
        run: feedline-conform report reports/*/report.json --output reports/report.html

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: conformance-reports
          path: reports
