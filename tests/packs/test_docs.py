"""The walk-through in docs/packs.md, run as it is printed."""

import re
import shlex
import subprocess
from pathlib import Path

from tests.support.serving import SQLWARD

PAGE = (Path(__file__).parents[2] / "docs" / "packs.md").read_text("utf-8")


def blocks(kind, text=PAGE):
    return re.findall(rf"```{kind}\n(.*?)```", text, re.DOTALL)


def test_the_chinook_walk_through(chinook, tmp_path):
    (tmp_path / "chinook.db").symlink_to(chinook.url)
    (tmp_path / "chinook.yaml").write_text("".join(blocks("yaml", PAGE.partition("\n## Tools\n")[0])), "utf-8")
    (tmp_path / "mine.py").write_text(*blocks("python"), "utf-8")
    steps = re.findall(r"\$ sqlward (.*)\n([^$]*)", "".join(blocks("console")))
    assert len(steps) == 8
    for command, shown in steps:
        done = subprocess.run([*SQLWARD, *shlex.split(command)], cwd=tmp_path, capture_output=True, encoding="utf-8")
        assert done.stdout.startswith(shown), done.stdout + done.stderr
        assert done.returncode == shown.startswith(("invalid_argument", "not_found")), done.stderr
