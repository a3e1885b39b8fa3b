"""The report: one HTML file that needs nothing else. The server's pages show its sections."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from importlib.resources import files

from nas_engine import NOTICE
from nas_engine.core import templates
from nas_engine.core.errors import InputError
from nas_engine.core.tables import for_spreadsheets
from nas_engine.core.templates import data_url
from nas_engine.evidence import import_account
from nas_engine.evidence.overview import overview
from nas_engine.evidence.report import methods
from nas_engine.evidence.report.checklist import checklist
from nas_engine.evidence.report.participants import participants
from nas_engine.evidence.report.tables import tables
from nas_engine.evidence.results import Mistake, Results, results
from nas_engine.evidence.study import Study
from nas_engine.evidence.withdrawals import withdrawal_of
from nas_engine.serving import heat_map
from nas_engine.serving.predictor import load_predictor
from nas_engine.tasks.metrics import METRICS, in_sentence

MISTAKES_SHOWN = 12
render = partial(templates.render, __package__, METRICS=METRICS, in_sentence=in_sentence)
# The address of a mistake's picture, without or with its heat map.
Pictures = Callable[[Mistake, bool], str]


def report(study: Study, scorings: Sequence[str], images: bool = False) -> str:
    """`scorings` names those that the reader may see."""
    found = [results(study, name) for name in scorings if not withdrawal_of(study, name)]
    sets = overview(study, scorings)
    return render(
        "report.html",
        study=study,
        notice=NOTICE,
        style=(files(__package__) / "static" / "evidence.css").read_text(encoding="utf-8"),
        summary=study.card.summary(),
        found=found,
        headline=headline(study, scorings),
        findings=import_account.causes(study.manifest),
        sections=[
            section(study, each, partial(_embedded, study, each) if images else None)
            for each in found
        ],
        flow=methods.flow(study),
        participants=participants(study, [e.name for e in found if e.split == "external"]),
        checklist=checklist(found),
        methods=methods.methods(study, found, sets),
        outlines=[member.architecture.outline() for member in study.card.members],
        manifest=json.dumps(methods.manifest(study, found, sets), indent=1, ensure_ascii=False),
    )


def headline(study: Study, scorings: Sequence[str]) -> str:
    """Every scored set in one table. Those that the reader may not see are counted."""
    return render(
        "headline.html",
        sets=overview(study, scorings),
        headline=study.card.task.headline,
        unseen=len(set(study.scorings()) - set(scorings)),
        test_status=methods.unscored_test_split(study),
    )


def section(study: Study, found: Results, pictures: Pictures | None) -> str:
    made = tables(study, found)
    return render(
        "section.html",
        found=found,
        task=study.card.task,
        mistakes=found.mistakes[:MISTAKES_SHOWN],
        pictures=pictures,
        tables={name: data_url(for_spreadsheets(text), "text/csv") for name, text in made.items()},
    )


def mistake_picture(study: Study, name: str, number: int, heat: bool) -> bytes:
    scoring, card = study.scoring(name), study.card
    if number >= len(images := scoring.arrays["worst_images"]):
        raise InputError(f"The pictures are numbered 0 to {len(images) - 1}.")
    if not (heat or card.preprocessing.slices):
        return heat_map.picture(images[number], has_kinds=card.preprocessing.has_several_kinds)
    rows, predictor = scoring.images, load_predictor(study.model)
    scan = rows.where(rows.cases == rows.cases[scoring.arrays["worst_rows"][number]]).scans()
    answer = card.task.decode(card.task.answers(scan, card.decision)[0])
    if heat:
        return heat_map.explain(predictor, images[number][None], answer)[1]
    at, _ = heat_map.telling_plane(predictor, whole := images[number], answer)
    return heat_map.picture(whole[at], whole, has_kinds=card.preprocessing.has_several_kinds)


def _embedded(study: Study, found: Results, mistake: Mistake, heat: bool) -> str:
    return data_url(mistake_picture(study, found.name, mistake.number, heat), "image/png")
