import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import wavesched


@pytest.mark.parametrize("page", ["python.md", "triton.md"])
def test_the_examples_run(page, root, python, tmp_path):
    examples = re.findall(r"```python\n(.*?)```", (root / "docs" / page).read_text(), re.DOTALL)
    assert examples
    shutil.copytree(root / "kernels", tmp_path / "kernels")
    (tmp_path / "examples.py").write_text("\n".join(examples))
    assert "keeps Triton's code" not in python("examples.py").stderr


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["schedule-region", "--version"], wavesched.__version__),
        (["wavesched-cc", "echo", "passed on"], "passed on"),
    ],
)
def test_the_commands_are_installed(words, expected):
    command = [Path(sys.executable).with_name(words[0]), *words[1:]]
    assert expected in subprocess.run(command, capture_output=True, text=True, check=True).stdout
