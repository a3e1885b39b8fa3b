"""Gathering what the run page shows. `webapp.charts` draws it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from hashlib import sha256
from heapq import nsmallest
from typing import Any

from django.db.models import Exists, OuterRef, Q
from django.template.loader import render_to_string

from nas_engine.search import comparisons, trials
from nas_engine.search.stages import STAGES
from nas_engine.search.strategies import strategy_of
from nas_engine.search.winners import failure_notes, fold_notes, shortfalls, spreads
from nas_engine.spaces.baselines import reference_sizes, size_table
from webapp.charts import changes, curves, genealogy, network, sizes, style
from webapp.charts.nodes import MEASURES, Node, comparable, measure_of
from webapp.jobs.models import ACTIVE, Status
from webapp.searches.models import Epoch, Run, Trial
from webapp.searches.progression import with_settled
from webapp.searches.standing import standing

LISTED_TRIALS = 10
IDLE_REFRESH_SECONDS = 5
CANDIDATES = [name for name, stage in STAGES.items() if stage.is_candidate]
NODE_COLUMNS = (
    "number",
    "parent__number",
    "stage",
    "repeat",
    "generation",
    "changes",
    "status",
    "outcome",
    "fold",
)


def overview(run: Run) -> dict[str, Any]:
    nodes = trial_nodes(run)
    ranking = nsmallest(LISTED_TRIALS, comparable(nodes), lambda node: (node.rank, -node.number))
    best = exported_model(run) or next((node.summary() for node in ranking), None)
    members = (exported_model(run) or {}).get("members", [])
    counts = Counter(node.status for node in nodes)
    now, seen, live = standing(run, nodes), stamp(run), is_live(run)
    return now | {
        "run": run,
        "live": live,
        "stamp": seen,
        "lacks_comparisons": lacks_comparisons(run),
        "refresh_seconds": 2 + len(nodes) // 500 if live else IDLE_REFRESH_SECONDS,
        # The charts are fetched again only when this changes.
        "revision": f"{seen} {sorted(counts.items())} {now['epochs_in_hand']}",
        "notes": run_notes(run),
        "counts": dict(counts),
        "best": best,
        # The model's trials are listed even where they are not among the best.
        "ranking": ranking + [nodes[each] for each in members if nodes[each] not in ranking],
        "members": members,
        "measure": MEASURES[measure_of(nodes)],
        "changes": changes.by_kind(nodes),
        "sizes": size_rows(run, best),
        "spreads": run_spreads([run]).get(run.pk, {}),
    }


def figures(run: Run, open: Collection[int] = (), whole: bool = False) -> dict[str, style.Figure]:
    nodes, model = trial_nodes(run), exported_model(run)
    leader = nsmallest(1, comparable(nodes), lambda node: (node.rank, -node.number))
    winners = [nodes[number] for number in model["members"]] if model else leader
    trained = run.trials.filter(Exists(Epoch.objects.filter(trial=OuterRef("pk"))))
    shown = (trained.filter(number=model["trial"]) if model else trained).last()
    by_trial = not strategy_of(run.settings).has_generations
    return {
        "genealogy": genealogy.figure(nodes, winners, set(open), whole),
        **{
            name: curves.by_iteration(nodes, name, by_trial)
            for name in ("loss", "accuracy", "parameters")
        },
        "pareto": curves.against_size(nodes),
        "epochs": curves.losses_by_epoch(epoch_rows(shown), str(shown or "")),
        "sizes": sizes.figure(size_rows(run, model or next((n.summary() for n in leader), None))),
    }


def trial_figures(trial: Trial) -> dict[str, style.Figure]:
    epochs = epoch_rows(trial)
    return {"loss": curves.losses_by_epoch(epochs), "scores": curves.scores_by_epoch(epochs)}


def trial_drawings(trial: Trial) -> list[dict[str, str]]:
    parent = trial.parent.as_value().spec.architecture if trial.parent else None
    return [
        {"title": each.title, "svg": render_to_string("searches/drawing.svg", {"drawing": each})}
        for each in network.drawings(trial.as_value().spec.architecture, parent)
    ]


def trial_nodes(run: Run) -> list[Node]:
    def read(first: int) -> list[Node]:
        rows = run.trials.filter(number__gte=first).values_list(*NODE_COLUMNS)
        return [Node(*row, run.settings.select_by, fold) for *row, fold in rows]  # type: ignore[call-arg]

    return with_settled(run, "nodes", read)


def nodes_by_run(runs: Sequence[Run]) -> dict[int, list[Node]]:
    select_by = {run.pk: run.settings.select_by for run in runs}
    nodes: dict[int, list[Node]] = {run.pk: [] for run in runs}
    for run, *row, fold in Trial.objects.filter(run__in=runs).values_list("run", *NODE_COLUMNS):
        nodes[run].append(Node(*row, select_by[run], fold))  # type: ignore[call-arg]
    return nodes


def epoch_rows(trial: Trial | None) -> list[dict[str, Any]]:
    columns = ("number", "train_loss", "val_loss", "val_accuracy", "val_auc")
    return [dict(row) for row in trial.epochs.values(*columns)] if trial else []


def exported_model(run: Run) -> dict[str, Any] | None:
    """The summary of a finished run's model."""
    return run.model.summary if run.done else None


def run_spreads(runs: Sequence[Run]) -> dict[int, dict[str, Any]]:
    """From the long trainings and their parents alone: a whole history takes seconds to read."""
    repeated = [run for run in runs if run.settings.repeats > 1 or run.settings.retrains]
    long = Trial.objects.filter(run__in=repeated).exclude(stage__in=CANDIDATES)
    history: dict[int, list[trials.Trial]] = defaultdict(list)
    for row in Trial.objects.filter(Q(pk__in=long) | Q(pk__in=long.values("parent"))):
        history[row.run_id].append(row.as_value())
    return {run.pk: spreads(run.settings, history[run.pk]) for run in repeated}


def run_notes(run: Run) -> list[str]:
    bred = run.trials.filter(stage__in=CANDIDATES).exclude(parent=None)[:1]
    notes = shortfalls(run.settings, [row.as_value() for row in bred]) if run.done else []
    if run.done:
        notes += fold_notes(run.settings, run.model.evaluations.filter(name="cv").exists())
    if errors := list(run.trials.filter(status=Status.FAILED).values_list("error", flat=True)):
        notes += failure_notes(errors, run.trials.count())
    return _stop_notes(run) + notes + run.preparation.notes


def size_rows(run: Run, best: dict[str, Any] | None) -> list[dict[str, Any]]:
    """This model, its baselines and controls, and the papers' networks counted for its input."""
    problem, own = run.problem, "This model" if run.done else "Best trial so far"
    trained = {own: {**best, "own": True}} if best else {}
    others = list(run.comparisons.select_related("model", "version__dataset").order_by("pk"))
    spread = run_spreads(others)
    for other in others:
        # A row goes by what its run trains, which no renaming changes.
        kind = comparisons.title(other.settings.model or comparisons.RANDOM_SEARCH)
        facts = {
            "run": other,
            "run_id": other.pk,
            "spread": spread.get(other.pk, {}).get("repeats"),
        }
        trained[kind] = facts | (exported_model(other) or {})
    rows = size_table(trained, reference_sizes(problem.input, problem.classes, run.settings))
    for row in rows:
        row["networks"] = len(row.get("members", ())) or 1
        if best and "parameters" in row:
            row["ratio"] = row["parameters"] / best["parameters"]
    return rows


def _stop_notes(run: Run) -> list[str]:
    if not (run.stopped and run.done):
        return []
    note = "It was stopped early, and its model is the best that had been trained by then."
    if run.settings.compare and lacks_comparisons(run):
        note += " Its baselines and controls were not trained, and can still be added."
    return [note]


def lacks_comparisons(run: Run) -> bool:
    return run.done and not (run.settings.model or run.compared_with or run.comparisons.exists())


def stamp(run: Run) -> str:
    """It changes with whatever someone else may do to a run that no worker is on."""
    others = list(run.comparisons.values_list("pk", "status", "name_pattern"))
    return sha256(repr((run.status, run.name, run.comment, others)).encode()).hexdigest()[:16]


def is_live(run: Run) -> bool:
    return run.active or run.comparisons.filter(status__in=ACTIVE).exists()
