import json
import runpy
from itertools import chain
from pathlib import Path

import pytest
from launch_support import run_job

pytestmark = [pytest.mark.extras, pytest.mark.filterwarnings("ignore:::lightning")]
JOB = Path(__file__).with_name("lightning_job.py")


@pytest.fixture(scope="module")
def fit():
    pytest.importorskip("lightning")
    return runpy.run_path(JOB)["fit"]


def rows_in(batches):
    return [int(value) for value in chain(*batches)]


@pytest.mark.parametrize(
    ("saving", "limit", "steps"),
    [
        pytest.param({"every_n_train_steps": 2}, 6, [2, 6, 8, 12], id="within-epochs"),
        pytest.param({}, 6, [6, 12], id="between-epochs"),
        pytest.param({}, 4, [4, 8], id="between-shortened-epochs"),
    ],
)
def test_a_fit_resumes_from_its_checkpoints(fit, tmp_path, saving, limit, steps):
    seen, weight = fit(checkpoints={"dirpath": tmp_path, **saving}, limit_train_batches=limit)
    epochs = [rows_in(seen[start : start + limit]) for start in range(0, 3 * limit, limit)]
    assert [len(set(rows)) for rows in epochs] == [4 * limit] * 3
    assert epochs[0] != epochs[1] != epochs[2]
    for step in steps:
        resumed = fit(tmp_path / f"step={step}.ckpt", limit_train_batches=limit)
        assert resumed == (seen[step:], weight), f"from step {step}"


def test_two_ranks_resume_from_the_first_ranks_checkpoint(tmp_path):
    pytest.importorskip("lightning")
    status, output = run_job(JOB, tmp_path)
    assert status == 0, output
    ranks = [json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(2)]
    for (seen, weight), resumed in ranks:
        assert len(seen) == 9
        assert resumed == [seen[4:], weight]
    for start in (0, 3, 6):
        both = [batch for (seen, _), _ in ranks for batch in seen[start : start + 3]]
        assert sorted(rows_in(both)) == list(range(24))
