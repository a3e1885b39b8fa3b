"""What a killed process was writing is cleared away, and what a live one writes is not."""

import os
import subprocess
import sys

from nas_engine.core.files import DRAFT_PREFIX, remove_abandoned, staged
from tests.support import TINY, as_options

KILLED_IN_A_WRITE = """
import os, pathlib, sys
from nas_engine.core.files import staged
with staged(pathlib.Path(sys.argv[1])) as draft:
    draft.write_text("{")
    os.kill(os.getpid(), 9)
"""


def kill_while_writing(target):
    subprocess.run([sys.executable, "-c", KILLED_IN_A_WRITE, target], timeout=60)
    [draft] = target.parent.glob(f"{DRAFT_PREFIX}*/{target.name}")
    return draft.parent


def test_a_run_that_was_killed_in_its_first_write_starts_again(mednas, lesions, tmp_path):
    left = kill_while_writing(tmp_path / "run.json")
    (tmp_path / ".lock").touch()
    mednas("train", lesions, "--model", "start", "--out", tmp_path, *as_options(TINY))
    assert (tmp_path / "model").is_dir() and not left.exists()


def test_only_abandoned_drafts_are_removed(tmp_path):
    kill_while_writing(tmp_path / "killed")
    for name in ("unlocked-and-new", "unlocked-and-old"):
        (unlocked := tmp_path / f"{DRAFT_PREFIX}{name}").mkdir()
        (unlocked / name).touch()
    os.utime(unlocked, (0, 0))
    with staged(tmp_path / "alive") as draft:
        draft.touch()
        os.utime(draft.parent, (0, 0))
        remove_abandoned(tmp_path)
        assert {file.name for file in tmp_path.glob("*/[!.]*")} == {"alive", "unlocked-and-new"}
