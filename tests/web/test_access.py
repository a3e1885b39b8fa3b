"""Every route of the URL configuration, by every method, in every role."""

import re
from types import SimpleNamespace

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from django.test import Client
from rest_framework.test import APIClient

from tests.support import TINY
from tests.web.support import clients, csv_text, drain, routes, teammate, upload
from webapp.accounts.models import Event
from webapp.housekeeping import deleting
from webapp.searches.models import Run

PUBLIC = {"healthz", "sign-in/", "sign-in/<int:user_id>/<token>/", "sign-out/"}
METHODS = ("get", "post", "patch", "delete")
# No reply to someone without the right may hold these.
SCANS, DATASET, PREDICTED, SEARCH = "synthetic-", "Secret cohort", "secret-patient", "Secret search"

# Of the routes that name a row, those that need other than a member. Any new one needs a member.
PREDICT_ONLY = r"""get\ (api/v1/)?(models|projects)/N/
    | get\ api/v1/projects/N/members/
    | (get|post|patch|delete)\ models/N/(|batches/|history/)
    | post\ (api/v1/)?models/N/(predict|explain|batches)/
    | post\ models/N/history/delete/
    | (post|patch|delete)\ projects/N/"""
OWNERS = r"""\w+\ (datasets|runs|batches|projects)/N/delete/
    | get\ api/v1/(datasets|runs|batches|projects|predictions)/N/dependents/
    | delete\ api/v1/(datasets|runs|batches|projects|predictions)/N/
    | (patch|post)\ api/v1/projects/N/(members/)?
    | post\ projects/N/(rename|members)/
    | post\ (api/v1/)?batches/N/cancel/
    | \w+\ api/v1/(events|uploads)/N/(files/)?"""
ADMINISTRATORS = r"\w+\ (people|api/v1/users)/.*"
# Bodies that pass validation, so that the request reaches the check of rights.
BODIES = {"members/": {"user": "outsider", "role": "owner"}, "rename/": {"name": "Taken"}}
BODIES["api/v1/projects/N/"] = BODIES["rename/"]
BODIES |= {"control/": {"action": "cancel"}, "people/N/": {"action": "disable"}}


@pytest.fixture
def lab(owner, outsider, start, lesions, picture):
    """The owner's project with one of everything, and a person in each role."""
    api = owner[1]
    run = start()
    drain()
    Run.objects.update(name_pattern=f"{SEARCH} on {{dataset}}")
    dataset, model = run.version.dataset, f"/api/v1/models/{Run.objects.get().model.pk}/"
    type(dataset).objects.update(name=DATASET)

    def scan():
        return {"file": SimpleUploadedFile(f"{PREDICTED}.png", picture.read_bytes())}

    ids = {
        "datasets": dataset.pk,
        "runs": run.pk,
        "projects": dataset.project_id,
        "models": api.get(model).json()["id"],
        "predictions": api.post(f"{model}predict/", scan()).json()["id"],
        "batches": api.post(f"{model}batches/", scan()).json()["id"],
        "evaluations": api.post(f"{model}evaluate/").json()["id"],
        "uploads": api.post("/api/v1/uploads/").json()["id"],
        "events": Event.objects.filter(project=dataset.project).first().pk,
        "people": dataset.user_id,
        "users": dataset.user_id,
    }
    drain()
    people = {role: teammate(api, dataset.project_id, role) for role in ("predict", "member")}
    people |= {"owner": owner, "outsider": outsider, "admin": clients("admin", admin=True)}
    return SimpleNamespace(ids=ids, people=people, second=start().pk)


def requests_of(lab):
    for route in set(routes()) - PUBLIC:
        address = re.sub(r"(\w+)/<int:pk>", lambda m: f"{m[1]}/{lab.ids[m[1]]}", route)
        address = "/" + address.replace("<int:number>", "0").replace("<str:key>", "key")
        address += f"?run={lab.ids['runs']}&run={lab.second}" * ("compare" in route)
        short = route.replace("<int:pk>", "N")
        body = next((body for end, body in BODIES.items() if short.endswith(end)), {})
        for method in METHODS:
            yield f"{method} {short}", method, address, body


def attempt(client, method, address, body):
    """Whatever it changes is undone, so that each request meets the same server."""
    with transaction.atomic():
        reply = getattr(client, method)(address, body if method != "get" else None)
        content = reply.getvalue().decode(errors="replace")
        transaction.set_rollback(True)
    return reply.status_code, content


def is_allowed(role, name):
    def among(pattern):
        return bool(re.fullmatch(pattern, name, re.VERBOSE))

    if among(ADMINISTRATORS):
        return role == "admin"
    if "/N/" not in name or role == "owner":
        return True
    if role == "admin":
        return bool(re.search(r"(projects|events)/N/(|members/|rename/)$", name)) and not (
            name.startswith("delete api")
        )
    return {"outsider": False, "predict": among(PREDICT_ONLY), "member": not among(OWNERS)}[role]


def test_every_route_in_every_role(lab, monkeypatch, tmp_path):
    monkeypatch.setattr(deleting, "discard", lambda folders: tmp_path / "nothing")
    hidden = {
        "outsider": (SCANS, DATASET, PREDICTED, SEARCH),
        "admin": (SCANS, DATASET, PREDICTED, SEARCH),
        "predict": (SCANS, DATASET, PREDICTED),
    }
    walked, faults = 0, []
    for name, method, address, body in requests_of(lab):
        anonymous = getattr(APIClient(), method)(address)
        assert anonymous.status_code == 401 or anonymous.url.startswith("/sign-in/"), name
        for role, (pages, api) in lab.people.items():
            status, content = attempt(api if "api/" in address else pages, method, address, body)
            refused, walked = status in (403, 404), walked + 1
            if status != 405 and "<str:key>" not in name and refused == is_allowed(role, name):
                faults.append((role, name, status))
            faults += [(role, name, word) for word in hidden.get(role, ()) if word in content]
    assert sorted(faults) == [] and walked > 1800


def test_lists_hold_only_what_the_role_may_see(lab):
    kinds = ("datasets", "runs", "models", "predictions", "evaluations", "batches", "uploads")
    for role, expected in {
        "owner": [1, 2, 1, 2, 2, 1, 1],
        "member": [1, 2, 1, 2, 2, 1, 0],
        "predict": [0, 0, 1, 0, 0, 0, 0],
        "outsider": [0] * 7,
        "admin": [0] * 7,
    }.items():
        api = lab.people[role][1]
        assert [api.get(f"/api/v1/{kind}/").json()["count"] for kind in kinds] == expected, role
        tables = [csv_text(api.get(f"/api/v1/{kind}/?format=csv")) for kind in kinds]
        assert [max(len(table.splitlines()) - 1, 0) for table in tables] == expected, role


@pytest.mark.parametrize("role", ["outsider", "predict", "member"])
def test_ids_inside_requests_are_scoped_too(lab, role, lesions):
    (pages, api), ids = lab.people[role], lab.ids
    dataset, refused = ids["datasets"], role != "member"
    for route in ("runs/", "runs/estimate/", "runs/preview/"):
        reply = api.post(f"/api/v1/{route}", {"dataset": dataset}, format="json")
        assert (reply.status_code == 400) == refused
    form = {"dataset": dataset, "preset": "auto"}
    assert ("data:image" not in pages.get("/runs/new/preview/", form).text) == refused
    assert (pages.post("/runs/new/", form).status_code == 200) == refused
    assert (pages.get("/runs/new/", {"like": ids["runs"]}).status_code == 404) == refused
    both = api.get("/api/v1/runs/compare/", {"run": [ids["runs"], lab.second]})
    assert (both.status_code == 400) == refused
    for client, address, refusal in (
        (api, "/api/v1/datasets/", 400),
        (pages, "/datasets/new/", 200),
    ):
        fields = {"file": lesions.open("rb"), "project": ids["projects"]}
        assert (client.post(address, fields).status_code == refusal) == refused

    # With a model of their own, and the owner's dataset or upload.
    Run.objects.filter(status="queued").update(status="cancelled")
    body = {"dataset": upload(api, lesions)["id"], "settings": TINY | {"trials": 1}}
    run = api.post("/api/v1/runs/", body, format="json").json()["id"]
    drain()
    model = f"models/{Run.objects.get(pk=run).model.pk}/"
    scored = api.post(f"/api/v1/{model}evaluate/", {"dataset": dataset}, format="json")
    assert (scored.status_code == 400) == refused
    page = pages.get(f"/{model}evidence/external/", {"dataset": dataset}).text
    assert ("irregular” is" not in page and DATASET not in page) == refused
    theirs = {"upload": ids["uploads"]}
    for address in ("datasets/", f"{model}batches/"):
        assert api.post(f"/api/v1/{address}", theirs).json()["errors"].keys() == {"upload"}
    for address in ("/datasets/new/", f"/{model}batches/"):
        assert pages.post(address, theirs).context["form"].has_error("upload")


def test_no_file_of_the_home_is_served(lab, settings):
    pages = lab.people["owner"][0]
    files = [path.relative_to(settings.HOME) for path in settings.HOME.rglob("*.*")][:40]
    for prefix in ("/", "/static/", "/static/../", "/media/"):
        assert {pages.get(f"{prefix}{file}").status_code for file in files} == {404}
    assert Client().get("/static/css/site.css").status_code == 200
