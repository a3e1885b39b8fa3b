"""Commands that look after a server."""

import json
import socket
import sys
from pathlib import Path
from typing import Annotated

import typer

from nas_engine.api.arguments import existing
from nas_engine.core.errors import InputError
from webapp.cli.common import Json
from webapp.cli.startup import start_django

app = typer.Typer()


@app.command()
def backup(out: Annotated[Path, typer.Argument(help="A new .tar file, or - for output.")]) -> None:
    """Write accounts, datasets, runs and models to one file, while the server keeps working."""
    if out.exists():
        raise InputError(f"{out} exists. Give a new file's name.")
    start_django(migrate=False)
    from webapp.housekeeping.backup import save_backup, write_backup

    if str(out) == "-":
        return write_backup(sys.stdout.buffer)
    save_backup(out)
    return print(
        f"{out}: {out.stat().st_size / 1e6:,.1f} MB. It holds patients' scans, unencrypted."
    )


@app.command()
def restore(source: Annotated[Path, typer.Argument(help="A backup, or - for input.")]) -> None:
    """Fill an empty home and database from a backup. Do it before starting the server."""
    start_django(migrate=False)
    from webapp.housekeeping.backup import restore_backup

    with sys.stdin.buffer if str(source) == "-" else existing(source).open("rb") as file:
        restore_backup(file, str(source))
    print("Restored. `mednas serve` takes up any search that was under way.")


@app.command()
def status(
    check: Annotated[
        bool, typer.Option("--check", help="Fail unless a worker is in service on this host.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show the workers, the queues and the free disk."""
    start_django()
    from webapp.housekeeping.state import machine

    state = machine()
    here = [each for each in state["workers"] if each["host"] == socket.gethostname()]
    if check and all(each["fault"] for each in here):
        raise InputError(here[0]["fault"] if here else "No worker is alive on this host.")
    if as_json:
        return print(json.dumps(state, indent=1, default=str))
    for each in state["workers"]:
        takes = each["device"] or " and ".join(each["queues"])
        doing = f"out of service. {each['fault']}" if each["fault"] else each["doing"] or "idle"
        print(f"worker {each['process']} on {each['host']} ({takes}): {doing}")
        if each["notice"]:
            print(f"  {each['notice']}")
    for each in state["queues"]:
        print(f"{each['name']}: {each['running']} running, {each['queued']} waiting")
    low = ", too little for new work" * state["disk"]["low"]
    return print(f"disk: {state['disk']['free'] / 1e9:.1f} GB free{low}")
