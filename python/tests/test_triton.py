import json
import multiprocessing
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import gpu_less
import pytest
import triton
from gpu_less import Tensor, build
from triton import knobs
from triton.backends.compiler import GPUTarget

import wavesched.triton as hook
from wavesched.triton import _helper

#: A named strategy always gives its own order, whatever the comparison would say.
OURS = {"strategy": "min-reg"}
TESTS = os.path.dirname(__file__)


@pytest.fixture(autouse=True)
def clean_state(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("WAVESCHED_TRITON_RECORDS", str(tmp_path / "records"))
    monkeypatch.setenv("PYTHONPATH", TESTS, prepend=os.pathsep)
    (tmp_path / "records").touch()
    yield
    hook.disable()
    knobs.runtime.add_stages_inspection_hook = None


@pytest.fixture
def driver(monkeypatch):
    monkeypatch.setenv("AMDGCN_USE_BUFFER_OPS", "0")  # Triton 3.7 would import PyTorch for them.
    stand_in = gpu_less.Driver()
    monkeypatch.setattr(triton.runtime.driver, "_active", stand_in)
    yield stand_in
    gpu_less.matmul.device_caches.clear()


def opcodes(kernel):
    return re.findall(r"^\t([a-z]\w+)", kernel.asm["amdgcn"], re.MULTILINE)


def contract(kernel):
    """What the hardware and the runtime are told, apart from registers and scratch memory."""
    lines = re.findall(r"\.(?:amdhsa_\w+ |value_kind:|offset:).*", kernel.asm["amdgcn"])
    free = "next_free|accum_offset|reserve_|private_segment|inst_pref"
    return [line for line in lines if not re.search(free, line)]


@pytest.mark.parametrize("gpu", ["gfx942", "gfx950", "gfx1100", "gfx1201"])
def test_our_code_keeps_the_contract_and_the_lines(gpu):
    plain = build(gpu)
    with hook.enabled(**OURS):
        ours = build(gpu)
    record = ours.metadata.wavesched
    assert (record["kept"], record["lds"]) == ("wavesched", plain.metadata.shared), record
    assert opcodes(ours) != opcodes(plain)
    assert contract(ours) == contract(plain)
    assert ours.asm["hsaco"].startswith(b"\x7fELF") and ours.asm["hsaco"] != plain.asm["hsaco"]
    assert re.search(r"\.loc\s.*gpu_less\.py:\d+", ours.asm["amdgcn"])
    if gpu.startswith("gfx9"):
        assert re.search(r"kernarg_preload_length [1-9]", ours.asm["amdgcn"])
    stated = int(re.search(r"; NumVgprs: (\d+)", ours.asm["amdgcn"])[1])
    assert record["wavesched"]["vgprs"] == stated


def test_floats_are_fused_as_triton_fuses_them():
    def fused(kernel):
        return len(re.findall(r"\bv_(?:dual_)?fma", kernel.asm["amdgcn"]))

    counts = []
    for allowed in (True, False):
        counts.append(fused(build("gfx1201", gpu_less.scan, enable_fp_fusion=allowed)))
        with hook.enabled(**OURS):
            ours = build("gfx1201", gpu_less.scan, enable_fp_fusion=allowed)
        assert (ours.metadata.wavesched["kept"], fused(ours)) == ("wavesched", counts[-1])
    assert counts[0] != counts[1]


def test_a_kernel_that_calls_a_function_compiles():
    plain = build(kernel=gpu_less.caller, tile=256)
    with hook.enabled():
        assert contract(build(kernel=gpu_less.caller, tile=256)) == contract(plain)


def test_lds_at_launch_limits_the_waves():
    hook.enable()
    record = build(tile=64, num_warps=1, num_stages=3).metadata.wavesched
    assert record["lds"] == 16384
    assert record["triton"]["waves"] == record["wavesched"]["waves"] == 1


def test_the_better_code_is_kept():
    for kernel in (gpu_less.matmul, gpu_less.scan):
        plain = build(kernel=kernel)
        with hook.enabled():
            result = build(kernel=kernel)
        record = result.metadata.wavesched
        assert not record["failed"]
        assert record[record["kept"]]["cycles"] <= record["triton"]["cycles"] * 1.02
        assert (opcodes(result) == opcodes(plain)) >= (record["kept"] == "triton")


def test_the_cache_keeps_settings_apart():
    with hook.enabled(**OURS):
        first = build()
        assert build().hash == first.hash
    with hook.enabled(strategy="ilp"):
        second = build()
    plain = build()
    assert len({first.hash, second.hash, plain.hash}) == 3
    assert not hasattr(plain.metadata, "wavesched")
    assert opcodes(plain) != opcodes(first)


def test_launches_follow_the_switch(driver):
    def launch():
        gpu_less.matmul[(1,)](Tensor(), Tensor(), Tensor(), 64, TILE=32)

    launch()
    with hook.enabled(**OURS):
        launch()
    launch()
    before, inside, after = driver.launched
    assert before == after != inside


def test_kernels_are_chosen_by_name():
    hook.enable(kernels=["mat*", "scan"], skip="sc?n", **OURS)
    for kernel in (gpu_less.matmul, gpu_less.scan, gpu_less.caller):
        build(kernel=kernel)
    assert [each["name"] for each in hook.summary()] == ["matmul"]
    assert re.search(r"matmul +gfx942 +\d+ -> \d+ .* wavesched\n", str(hook.summary()))


def test_mistakes_show_in_enable(monkeypatch):
    with pytest.raises(ValueError, match="option `effort`"):
        hook.enable(effort="most")
    monkeypatch.setattr(triton, "__version__", "3.6.0")
    with pytest.raises(ImportError, match=r"needs Triton 3\.7 or later, and this is 3\.6\.0"):
        hook.enable()
    assert knobs.runtime.add_stages_inspection_hook is None


def test_an_earlier_hook_is_kept():
    seen = []

    def theirs(backend=None, stages=None, *_):
        if stages is None:
            return "theirs", "1"
        make = stages["amdgcn"]
        stages["amdgcn"] = lambda *arguments: seen.append(make(*arguments)) or seen[-1]

    with hook.enabled(**OURS):
        alone = build()
    knobs.runtime.add_stages_inspection_hook = theirs
    with hook.enabled(**OURS):
        both = build()
    assert seen == [alone.asm["amdgcn"]]
    assert both.hash != alone.hash
    assert knobs.runtime.add_stages_inspection_hook is theirs


def test_other_vendors_are_left_alone():
    def for_nvidia():
        return triton.compile(gpu_less.source(gpu_less.scan), target=GPUTarget("cuda", 80, 32))

    plain = for_nvidia()
    hook.enable(**OURS)
    assert for_nvidia().asm["ptx"] == plain.asm["ptx"]
    assert hook.summary() == []


def test_an_abort_of_llvm_costs_only_our_schedule(monkeypatch, caplog):
    plain, run = build(), _helper.run

    def with_broken_ir(job, *rest):
        return run(type(job)(**vars(job) | {"ir": job.ir + "nonsense"}), *rest)

    hook.enable(**OURS)
    with monkeypatch.context() as patch:
        patch.setattr(_helper, "run", with_broken_ir)
        assert build().asm["hsaco"] == plain.asm["hsaco"]
    assert re.search("`matmul` keeps Triton's code: .*failed to parse IR", caplog.text)
    assert gpu_less.kept(tile=16) == "wavesched"


def test_a_helper_that_died_is_replaced():
    hook.enable(**OURS)
    build()
    for helper in _helper._idle:
        helper._process.send_signal(signal.SIGKILL)
        helper._process.wait()
    assert gpu_less.kept(tile=16) == "wavesched"


def test_threads_get_what_one_thread_gets(monkeypatch):
    monkeypatch.setenv("TRITON_ALWAYS_COMPILE", "1")
    gpus = ["gfx942", "gfx1100", "gfx950"]
    hook.enable(**OURS)
    alone = [build(gpu, tile=16).asm["amdgcn"] for gpu in gpus]
    with ThreadPoolExecutor(len(gpus)) as pool:
        assert list(pool.map(lambda gpu: build(gpu, tile=16).asm["amdgcn"], gpus)) == alone


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_inherit_the_hook(method):
    hook.enable(**OURS)
    build()
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(gpu_less.kept, [16]).get(timeout=120) == "wavesched"
    assert gpu_less.kept(tile=64) == "wavesched"
    assert len(hook.summary()) == 3


def test_inductors_workers_and_cache_follow_the_switch():
    torch = pytest.importorskip("torch")
    from torch._inductor import async_compile, config

    def state():
        worker = async_compile.AsyncCompile.process_pool().submit(gpu_less.kept)
        return worker.result(timeout=300), torch.compiler.config.cache_key_tag

    with config.patch(compile_threads=2):
        assert state() == (None, "")
        with hook.enabled(**OURS):
            kept, tag = state()
        assert kept == "wavesched" and "wavesched" in tag
        assert state() == (None, "")


def test_a_program_needs_no_change(python, tmp_path):
    program = "import sys, json, gpu_less; print(json.dumps([sys.argv, gpu_less.kept()]))"
    (tmp_path / "program.py").write_text(program)
    words = "-m", "wavesched.triton", "--strategy=min-reg", "--summary", "program.py", "--waves"
    for _ in ("compiled", "cached"):
        (tmp_path / "records").write_text("")
        done = python(*words)
        assert json.loads(done.stdout) == [["program.py", "--waves"], "wavesched"]
        assert re.search("^matmul +gfx942", done.stderr, re.MULTILINE)


@pytest.mark.parametrize("fastest", [0, 2])
def test_the_timer_chooses_among_schedules(driver, fastest):
    def timer(launch, quantiles):
        launch()
        return [1.0 if len(driver.launched) == fastest + 1 else 2.0] * len(quantiles)

    arguments = Tensor(), Tensor(), Tensor(), 64
    plain = gpu_less.matmul.warmup(*arguments, TILE=32, grid=(1,))
    configs = hook.with_schedules([triton.Config({"TILE": 32}, num_stages=2)], [{}, OURS])
    tuned = triton.autotune(configs, key=["n"], do_bench=timer)(gpu_less.matmul)
    chosen = tuned[(1,)](*arguments)
    *timed, final = driver.launched
    assert len(timed) == 3 and timed[0] != timed[2]
    assert final == timed[fastest]
    assert (opcodes(chosen) == opcodes(plain)) == (fastest == 0)
    assert [each["kept"] for each in hook.summary()] == ["wavesched"] * 2
    assert gpu_less.kept(tile=16) is None
