"""A run of 5,000 trials of 25 epochs, beside optuna-dashboard with a study as large.

python -m benchmarks.dashboard_speed     each round starts both servers anew
"""

import shutil
import statistics
import time

import requests
from playwright.sync_api import sync_playwright

from benchmarks.harness import MEDNAS, Api, new_home, serving
from benchmarks.peers import peer_command
from webapp.cli.startup import start_django

ROUNDS = 3


def fetch(session: requests.Session, *addresses: str) -> tuple[float, float]:
    """Seconds, and megabytes before any compression."""
    began, replies = time.perf_counter(), [session.get(address) for address in addresses]
    assert all(reply.ok for reply in replies)
    return time.perf_counter() - began, sum(len(reply.content) for reply in replies) / 1e6


def until_usable(link: str, page: str) -> float:
    """From asking for the page, with nothing cached, until the tree has its points."""
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.goto(link)
        tab.wait_for_url(lambda url: "/sign-in/" not in url)
        began = time.perf_counter()
        tab.goto(page, wait_until="commit")
        tab.wait_for_function("() => document.querySelector('[data-figure=genealogy] .point')")
        return time.perf_counter() - began


def main() -> None:
    with new_home() as scratch:
        with serving(*MEDNAS, "serve", "--port", "0") as address:
            api = Api(address)
            api.dataset(scratch / "data.zip", 12)
        start_django()
        from benchmarks.large_run import EPOCHS, large_run
        from webapp.accounts.services import find_user, sign_in_path
        from webapp.datasets.models import DatasetVersion

        run = large_run(DatasetVersion.objects.get(), "paper-pet")
        peer = peer_command("optuna_dashboard", f"{scratch}/study.db", run.trials.count(), EPOCHS)
        found: dict[str, list[tuple[float, ...]]] = {}
        for _ in range(ROUNDS):
            with serving(*peer) as address:
                for state in ("cold", "warm"):
                    result = fetch(requests.Session(), f"{address}/api/studies/1")
                    found.setdefault(f"optuna-dashboard, {state}", []).append(result)
            with serving(*MEDNAS, "serve", "--port", "0", "--no-workers") as address:
                api.sign_in(address + sign_in_path(find_user("bench")))
                page, charts = (
                    f"{address}/runs/{run.pk}/",
                    f"{address}/api/v1/runs/{run.pk}/charts/",
                )
                for state in ("cold", "warm"):
                    found.setdefault(f"mednas, {state}", []).append(
                        fetch(api.session, page, charts)
                    )
                found.setdefault("mednas, all of the tree", []).append(
                    fetch(api.session, f"{charts}?whole=true")
                )
                usable = until_usable(address + sign_in_path(find_user("bench")), page)
                found.setdefault("mednas, tree drawn in Chromium", []).append((usable,))
    for name, rounds in found.items():
        seconds, *size = map(statistics.median, zip(*rounds, strict=True))
        print(f"{name:32}{seconds:6.2f} s", *(f"{each:6.2f} MB" for each in size))


if __name__ == "__main__":
    main()
