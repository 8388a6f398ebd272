import html
import json
import multiprocessing
import os
import pickle
import re
import signal
import threading
import time

import pytest

import wavesched


@pytest.fixture
def gemm(root):
    return root / "kernels/gemm-gfx942.mir"


@pytest.fixture
def command(python):
    return lambda *words: python("-m", "wavesched", *words).stdout


def test_text_and_paths_give_what_the_command_gives(gemm, command):
    expected = command(gemm, "-o", "-")
    assert expected != gemm.read_text()
    for code in (gemm, str(gemm), gemm.read_text()):
        assert wavesched.schedule(code).mir == expected


def test_options_reach_the_scheduler(gemm, command):
    flags = "--strategy", "min-reg", "--no-remat", "--launch-lds", "30000"
    result = wavesched.schedule(gemm, strategy="min-reg", rematerialize=False, launch_lds=30000)
    assert result.mir == command(gemm, "-o", "-", *flags)
    assert result.mir != wavesched.schedule(gemm).mir
    assert result.functions[0]["gpu"] == "gfx942"


def test_data_is_the_commands_json(gemm, command):
    explained = json.loads(command("explain", gemm, "--json", "--scheduled"))
    assert wavesched.explain(gemm, scheduled=True) == explained["functions"]
    counted = json.loads(command("pressure", gemm, "--json", "--region", "1"))
    assert wavesched.pressure(gemm, regions=[1]) == counted


def test_compare_takes_text_and_files_and_lists_failures(gemm):
    result = wavesched.compare([gemm, gemm.read_text(), "missing.mir"], ["min-reg", "auto+max"])
    assert result["baseline"] == "min-reg"
    assert [each["file"] for each in result["functions"]] == [str(gemm), "text-1.mir"]
    assert result["summary"][0]["speed"] > 1
    assert [each["file"] for each in result["failed"]] == ["missing.mir"]
    with pytest.raises(wavesched.Error, match="`quick` is not one of"):
        wavesched.compare(gemm, ["source", "quick"])
    with pytest.raises(wavesched.Error, match=r"missing\.mir: cannot read"):
        wavesched.compare("missing.mir")


def test_the_report_shows_itself_in_a_frame(gemm, tmp_path):
    report = wavesched.report(gemm)
    frame = re.fullmatch(r'<iframe [^<>]* srcdoc="([^"<>]*)"></iframe>', report._repr_html_())
    report.save(tmp_path / "report.html")
    assert html.unescape(frame[1]) == (tmp_path / "report.html").read_text(encoding="utf-8")
    assert report.html.startswith("<!doctype html>")


def test_errors_name_the_place(gemm):
    lines = gemm.read_text().splitlines()
    at = next(index for index, line in enumerate(lines) if ":vgpr_32 = V_" in line)
    lines[at] = lines[at].replace(":vgpr_32", ":vgpr_33")
    with pytest.raises(wavesched.Error, match=rf"^<text>:{at + 1}:\d+: .*vgpr_33") as caught:
        wavesched.schedule("\n".join(lines))
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"effort": "most"}, "option `effort`: `most` is not one of"),
        ({"efort": "max"}, "option `efort`"),
        ({"waves": 0}, "option `waves`"),
        ({"functions": ["nope"]}, "there is no function `nope`"),
        ({"regions": [999]}, "there is no region 999"),
    ],
)
def test_wrong_options_are_named(gemm, options, message):
    with pytest.raises(wavesched.Error, match=message):
        wavesched.schedule(gemm, **options)


def test_a_heuristic_schedules_mir(gemm):
    def eager(node):
        return node.stall, -node.critical_path

    plain = wavesched.schedule(gemm, strategy="source")
    ours = wavesched.schedule(gemm, strategy="source", heuristic=eager)
    assert ours.functions[0]["after"]["cycles"] < plain.functions[0]["after"]["cycles"]


def test_ctrl_c_stops_a_heuristic(gemm, request):
    # A shell starts background jobs with the signal ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    calls = []

    def slow(node):
        if not calls:
            signal.raise_signal(signal.SIGINT)
        calls.append(node)
        time.sleep(0.01)
        return 0

    with pytest.raises(KeyboardInterrupt):
        wavesched.schedule(gemm, strategy="source", heuristic=slow)
    assert len(calls) < 1000


def test_other_threads_run_during_a_call(gemm, tmp_path):
    # The call can only end if this thread writes to the pipe that it is reading.
    pipe, results = tmp_path / "pipe.mir", []
    os.mkfifo(pipe)
    reader = threading.Thread(target=lambda: results.append(wavesched.schedule(pipe).mir))
    reader.start()
    pipe.write_bytes(gemm.read_bytes())
    reader.join()
    assert results == [wavesched.schedule(gemm).mir]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_schedule(gemm):
    expected = wavesched.schedule(gemm)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(wavesched.schedule, [gemm]).get(timeout=120) == expected
