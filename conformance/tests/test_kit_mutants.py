import re

import pytest
from kit_commands import conform

from feedline_conformance.catalog import GROUPS, Scenario
from feedline_conformance.known_failures.hooks import whole_catalog
from feedline_conformance.mutants.hunt import ORIGINAL, hunt
from feedline_conformance.mutants.registry import MUTANTS, SHORT_FORM
from feedline_conformance.run.recorder import Result

JUDGED_GROUPS = set(GROUPS) - {"benchmark"}
LOST_ROW = "39 rows, expected 40"


def test_the_short_form_is_caught_in_every_group():
    done = conform("mutants", "--short")
    assert done.returncode == 0, done.stdout
    catches = dict(re.findall(r"^ +([a-z-]+) +(\w+)\.\S+ *$", done.stdout, re.MULTILINE))
    assert tuple(catches) == SHORT_FORM
    assert set(catches.values()) == JUDGED_GROUPS


def test_a_survivor_is_named_and_fails_the_command():
    done = conform("mutants", "ignores-the-seed", "widens-integers", "-k", "determinism.order")
    assert done.returncode == 1
    assert "ignores-the-seed survived. Every seed gives the same orders." in done.stdout
    assert re.search(r"widens-integers +determinism\.order", done.stdout)
    assert "1 of 2 mutants caught" in done.stdout


def test_an_unknown_mutant_gets_one_clear_line():
    done = conform("mutants", "drops-rows")
    assert (done.returncode, done.stdout) == (1, "")
    assert "no mutant is called 'drops-rows'" in done.stderr


def test_each_mutant_is_described_and_suspects_real_scenarios():
    catalog = list(whole_catalog())
    assert len(MUTANTS) >= 30
    for name, mutant in MUTANTS.items():
        assert vars(mutant)["__doc__"], name
        assert any(scenario.matches(mutant.suspects) for scenario in catalog), name
        for bug in ("NameError: name 'x' is not defined", "TypeError: unexpected keyword 'column'"):
            assert not re.search(mutant.symptom, f"the engine raised {bug}"), name


def hunt_one(on_mutant, on_original=None):
    """Hunt with scripted results: a reason for each scenario, or None where it passes."""
    ran = []

    def run(engine, selectors, until):
        script = {id: (on_original or {}).get(id) for id in on_mutant}
        results = []
        for id, reason in (script if engine == ORIGINAL else on_mutant).items():
            scenario = Scenario(id, "a rule", (), upstream=False)
            if not selectors or any(map(scenario.matches, selectors)):
                ran.append(id)
                results.append(Result(scenario, "failed" if reason else "passed", 0, reason or ""))
                if until(results[-1]):
                    break
        return results

    (verdict,) = hunt([MUTANTS["drops-the-last-row"]], run, lambda _: None)
    return verdict, ran


def test_suspects_run_first_and_the_first_catch_ends_the_search():
    verdict, ran = hunt_one({"map.a": LOST_ROW, "determinism.a": LOST_ROW, "determinism.b": None})
    assert verdict.catch.scenario.id == "determinism.a"
    assert ran == ["determinism.a", "determinism.a"]  # on the mutant, then on the original


def test_the_whole_suite_runs_when_the_suspects_miss():
    verdict, _ = hunt_one({"determinism.a": None, "map.a": LOST_ROW})
    assert verdict.catch.scenario.id == "map.a"


def test_a_bug_in_the_wrapper_is_no_catch():
    verdict, _ = hunt_one({"determinism.a": "the engine raised NameError: rows"})
    assert verdict.catch is None
    assert "NameError" in verdict.dismissed["determinism.a"]


@pytest.mark.parametrize(("other", "catch"), [(None, None), (LOST_ROW, "map.a")])
def test_a_scenario_that_fails_the_original_is_no_catch(other, catch):
    verdict, _ = hunt_one({"determinism.a": LOST_ROW, "map.a": other}, {"determinism.a": LOST_ROW})
    assert (verdict.catch and verdict.catch.scenario.id) == catch
    assert "unmutated" in verdict.dismissed["determinism.a"]
