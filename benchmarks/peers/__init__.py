"""The alternatives, run in an environment of their own. These scripts never import mednas."""

import subprocess
import venv
from pathlib import Path

HERE = Path(__file__).parent
# Results, datasets and the peers' environment. Git ignores it.
WORK = Path(".benchmarks").absolute()


def peer_command(script: str, *arguments: object) -> list[str]:
    python, installed = WORK / "peers/bin/python", WORK / "peers/installed"
    if not installed.exists():
        venv.create(WORK / "peers", with_pip=True)
        subprocess.run(
            [python, "-m", "pip", "install", "-r", HERE / "requirements.txt"], check=True
        )
        installed.touch()
    return [str(part) for part in (python, HERE / script, *arguments)]
