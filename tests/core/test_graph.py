from hypothesis import given
from hypothesis import strategies as st

from openmontage.core.graph import Edge, cycles, edges, levels, run_order
from openmontage.core.pipeline import Pipeline, Stage


def stage(name, *needs, optional=()):
    return Stage(name, produces=[name.upper()], required_artifacts_in=list(needs), optional_artifacts_in=list(optional))


def test_order_comes_from_artifacts_and_then_from_the_list():
    stages = run_order([stage("d", "B", optional=["C", "NEVER"]), stage("c", "A"), stage("b", "A"), stage("a")])
    pipeline = Pipeline("p", "1", stages)
    assert [stage.name for stage in stages] == ["a", "c", "b", "d"]
    assert levels(pipeline) == [["a"], ["c", "b"], ["d"]]
    assert edges(pipeline) == [Edge("a", "c", "A"), Edge("a", "b", "A"), Edge("b", "d", "B"), Edge("c", "d", "C")]


def test_each_separate_cycle_is_found():
    assert cycles([stage("a", "B"), stage("b", "A"), stage("c", "A"), stage("d", optional=["D"])]) == [[0, 1], [3]]


def test_a_cycle_through_5000_stages():
    assert cycles([stage(f"s{index}", f"S{(index - 1) % 5000}") for index in range(5000)]) == [list(range(5000))]


@given(st.permutations(range(8)), st.sets(st.tuples(st.integers(0, 7), st.integers(0, 7))))
def test_no_stage_comes_before_its_producers(listed, pairs):
    stages = [stage(f"s{n}", *(f"S{before}" for before, after in pairs if before < after == n)) for n in listed]
    assert cycles(stages) == []
    made = set()
    for current in run_order(stages):
        assert made >= set(current.needs)
        made.update(current.produces)
    assert len(made) == 8
