import pytest

import wavesched
from wavesched import Error, Region

LOAD = {"unit": "memory", "latency": 400, "effect": "load"}


@pytest.fixture
def sums():
    """Four loads, each of which the next instruction waits for."""
    region = Region("gfx942")
    address = region.register(live_in=True)
    total = region.register(live_in=True, live_out=True)
    for _ in range(4):
        term = region.register()
        region.add([term], [address], **LOAD)
        region.add([total], [total, term])
    return region


def test_loads_start_first(sums):
    schedule = sums.schedule()
    assert sorted(schedule.order[:4]) == [0, 2, 4, 6]
    assert schedule.order[4:] == [1, 3, 5, 7]
    assert schedule.after["cycles"] < schedule.before["cycles"]
    assert schedule.pressure["vgprs"] == 5
    assert sums.schedule(strategy="source").order == list(range(8))


@pytest.mark.parametrize(("allocation", "passes"), [(None, False), (1, False), (2, True)])
def test_a_load_passes_only_a_store_to_another_allocation(allocation, passes):
    region = Region("gfx942")
    first, second = region.register(), region.register(live_out=True)
    region.add([first], **LOAD, allocation=3)
    store = region.add([], [first], unit="memory", effect="store", allocation=1)
    load = region.add([second], **LOAD, allocation=allocation)
    region.add([second], [second])
    order = region.schedule().order
    assert (order.index(load) < order.index(store)) == passes


def test_dwords_are_live_apart():
    region = Region("gfx1100")
    wide, result = region.register(dwords=4, live_in=True), region.register(live_out=True)
    region.add([result], [wide[1:3], wide[-1]])
    assert region.schedule().pressure["vgprs"] == 3


@pytest.mark.parametrize("bottom_up", [False, True])
def test_a_heuristic_decides_the_order(sums, bottom_up):
    seen = []

    def loads_first(node):
        seen.append(node)
        return (node.unit == "memory") == bottom_up

    schedule = sums.schedule(strategy="source", heuristic=loads_first, bottom_up=bottom_up)
    assert (schedule.order, schedule.source) == ([0, 2, 4, 6, 1, 3, 5, 7], "loads_first")
    assert {node.latency for node in seen if node.instruction % 2 == 0} == {400}


def test_the_heuristics_exception_reaches_the_caller(sums):
    calls = []

    def broken(node):
        calls.append(node)
        raise LookupError("mine")

    with pytest.raises(LookupError, match="mine") as caught:
        sums.schedule(heuristic=broken)
    assert caught.traceback[-1].name == "broken"
    assert len(calls) == 1


@pytest.mark.parametrize("key", [None, "a", (1, None), float("nan")])
def test_a_key_is_made_of_numbers(sums, key):
    with pytest.raises(TypeError, match="`<lambda>` returned"):
        sums.schedule(heuristic=lambda _: key)


def test_a_heuristic_may_call_wavesched(sums):
    def nested(node):
        return sums.schedule().order.index(node.instruction)

    assert sums.schedule(strategy="source", heuristic=nested).order == sums.schedule().order


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda it: it.add([], [it.register()]), "8 reads .*6, which is neither live-in"),
        (lambda it: it.add([Region("gfx942").register()]), "instruction 8: .* of this region"),
        (lambda it: it.add(unit="fpu"), "instruction 8: `fpu` is not one of"),
        (lambda it: it.add(latency=-1), "instruction 8: "),
        (lambda it: it.register("xgpr"), "register 6: `xgpr` is not one of"),
        (lambda it: it.register(dwords=33), "register 6: "),
        (lambda it: it.register(dwords=4)[::2], "register 6: "),
    ],
)
def test_mistakes_name_their_place(sums, mistake, message):
    with pytest.raises(Error, match=message):
        mistake(sums)
        sums.schedule()


def test_an_unknown_gpu_is_named():
    with pytest.raises(wavesched.Error, match="gfx9999"):
        Region("gfx9999").schedule()
