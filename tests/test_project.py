import tomllib
from pathlib import Path

from django.core.management import call_command

ROOT = Path(__file__).parents[1]


def test_requirements_follow_pyproject():
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert (ROOT / "requirements.txt").read_text().splitlines()[1:] == wanted, "make requirements"


def test_migrations_follow_the_models(db, capsys):
    call_command("makemigrations", "--dry-run")
    assert "No changes detected" in capsys.readouterr().out
