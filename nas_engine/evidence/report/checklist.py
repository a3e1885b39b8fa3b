"""Where this report has what TRIPOD+AI (2024) and CLAIM (2024 update) ask for, topic by topic."""

from typing import NamedTuple

from nas_engine.evidence.results import Results


class Topic(NamedTuple):
    title: str
    anchor: str | None  # of the section that has it
    from_authors: str  # what only they can supply


def checklist(found: list[Results]) -> list[Topic]:
    held_out = next((each.name for each in found if each.split != "val"), None)
    external = next((each.name for each in found if each.split == "external"), None)
    results = held_out or "val"
    return [
        Topic("Title, abstract, background and aims", None, "All of it, and the intended use"),
        Topic(
            "Study design and data sources", None, "Sites, dates, and whether it was prospective"
        ),
        Topic("Eligibility and exclusions", "cases", "Who was excluded before the upload, and why"),
        Topic("Image acquisition and de-identification", None, "Scanners, protocols and method"),
        Topic("Outcome, or reference standard", "methods", "Who set it, how, and blind to what"),
        Topic("Data preparation and missing data", "methods", ""),
        Topic("Sample size", "participants", "How it was decided"),
        Topic("Partitions, and at what level they are disjoint", "methods", ""),
        Topic("Model, initialisation, training and selection", "methods", ""),
        Topic("Class imbalance", "methods", ""),
        Topic("Model output and threshold", "methods", "Why that threshold suits the use"),
        Topic("Software, settings and seeds", "manifest", ""),
        Topic("Metrics and their uncertainty", "methods", ""),
        Topic(
            "Flow and characteristics of the participants", "participants", "Those not in the sheet"
        ),
        Topic(
            "Discrimination, calibration and clinical utility",
            results,
            "" if held_out else "Score the test split or cross-validate: validation flatters",
        ),
        Topic("Fairness: results by subgroup", results, "Which groups matter, and why"),
        Topic("Failure analysis and explanation", results, "What the errors have in common"),
        Topic(
            "Testing on external data",
            external,
            "" if external else "Do it, or say why it was not done",
        ),
        Topic("Limitations and implications", results, "The discussion, from the cautions there"),
        Topic("Ethics, registration, protocol, funding and conflicts", None, "All of it"),
        Topic("Public involvement in the study", None, "All of it"),
        Topic("Availability of data, code and model", None, "Where they can be had"),
    ]
