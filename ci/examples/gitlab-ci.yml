# For a project that uses feedline. Copy it to .gitlab-ci.yml, and list feedline in
# requirements-test.txt.
variables:
  # feedline, mindspore, tfdata, torch, or your own adapter: my_package.testing:MyAdapter
  ENGINE: torch
  PIP_CACHE_DIR: $CI_PROJECT_DIR/.cache/pip

default:
  image: python:3.12
  cache:
    paths: [.cache/pip]
  before_script:
    - pip install -r requirements-test.txt .

.reported:
  stage: test
  timeout: 30 minutes
  artifacts:
    when: always
    paths: [reports]
    reports:
      junit: reports/*/junit.xml

tests:
  extends: .reported
  script:
    - pytest --junitxml reports/tests/junit.xml

scenarios:
  extends: .reported
  script:
    - feedline-conform --engine "$ENGINE" --report reports/scenarios

# Commit a baseline: take reports/baseline.json from this job's artifacts, or write one with --save.
bench:
  extends: .reported
  script:
    - |
      options=(--engine "$ENGINE" --report reports/bench --save reports/baseline.json)
      if [ -f baseline.json ]; then options+=(--baseline baseline.json); fi
      feedline-conform bench "${options[@]}"

page:
  stage: .post
  when: always
  script:
    - feedline-conform report reports/*/report.json --output report.html
  artifacts:
    expose_as: Conformance report
    paths: [report.html]
