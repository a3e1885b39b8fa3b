import re

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.urls import URLResolver, get_resolver
from rest_framework.test import APIClient

from tests.web.support import drain
from webapp.accounts.services import add_user, sign_in_path
from webapp.predictions.models import Prediction

PUBLIC = {"healthz", "sign-in/", "sign-in/<int:user_id>/<token>/", "sign-out/"}


def routes(patterns=None, prefix=""):
    for each in get_resolver().url_patterns if patterns is None else patterns:
        if isinstance(each, URLResolver):
            yield from routes(each.url_patterns, prefix + str(each.pattern))
        else:
            yield prefix + str(each.pattern)


@pytest.fixture
def addresses(finished, start, api, picture):
    """Every route that needs a sign-in, pointing at the owner's things."""
    api.post(f"/api/v1/models/{finished.model.pk}/predict/", {"file": picture.open("rb")})
    batch = api.post(f"/api/v1/models/{finished.model.pk}/batches/", {"file": picture.open("rb")})
    drain()
    dataset = finished.version.dataset
    ids = {"datasets": dataset.pk, "runs": finished.pk, "models": finished.model.pk}
    ids["uploads"] = api.post("/api/v1/uploads/").json()["id"]
    ids |= {"projects": dataset.project_id, "predictions": Prediction.objects.first().pk}
    ids |= {"batches": batch.json()["id"], "evaluations": finished.model.evaluations.get().pk}

    def fill(route):
        route = re.sub(r"(\w+)/<int:pk>", lambda found: f"{found[1]}/{ids[found[1]]}", route)
        return "/" + route.replace("<int:number>", "0").replace("<str:key>", "key")

    both = f"?run={finished.pk}&run={start().pk}"
    return {
        route: fill(route) + both * ("compare" in route)
        for route in routes()
        if route not in PUBLIC
    }


def test_every_route_needs_a_sign_in_and_shows_only_ones_own(addresses, owner, outsider):
    assert len(addresses) > 35
    for route, address in addresses.items():
        is_api = route.startswith("api/")
        assert owner[is_api].get(address).status_code in (200, 405), route
        for method in ("get", "post", "delete"):
            anonymous = getattr(APIClient(), method)(address)
            assert anonymous.status_code == 401 or anonymous.url.startswith("/sign-in/"), route
            if "<int:pk>" in route:
                assert getattr(outsider[is_api], method)(address).status_code in (404, 405), route
    for name in ("datasets", "runs", "models", "predictions", "evaluations", "batches"):
        counts = [each[1].get(f"/api/v1/{name}/").json()["count"] for each in (owner, outsider)]
        assert counts == [2 if name in ("predictions", "runs") else 1, 0]
    assert "lesions" not in outsider[0].get("/").text + outsider[0].get("/runs/new/").text


def test_ids_inside_requests_are_scoped_too(finished, owner, outsider, lesions):
    theirs = owner[1].post("/api/v1/uploads/").json()["id"]
    (pages, api), dataset = outsider, finished.version.dataset
    for route in ("runs/", "runs/estimate/", "runs/preview/"):
        assert (
            api.post(f"/api/v1/{route}", {"dataset": dataset.pk}, format="json").status_code == 400
        )
    fields = {"file": lesions.open("rb"), "project": dataset.project_id}
    assert api.post("/api/v1/datasets/", fields).status_code == 400
    assert api.post("/api/v1/datasets/", {"upload": theirs}).json()["errors"].keys() == {"upload"}
    assert pages.post("/datasets/new/", {"upload": theirs}).context["form"].has_error("upload")
    assert (
        "data:image" not in pages.get(f"/runs/new/preview/?dataset={dataset.pk}&preset=auto").text
    )
    assert pages.post("/runs/new/", {"dataset": dataset.pk, "preset": "auto"}).status_code == 200
    both = {"run": [finished.pk, finished.pk + 1]}
    assert f"no search {finished.pk}" in api.get("/api/v1/runs/compare/", both).json()["detail"]
    assert pages.get(f"/runs/new/?like={finished.pk}").status_code == 404


def test_a_link_signs_in_once_and_leads_to_a_password():
    link, first, second = sign_in_path(add_user("new")), Client(), Client()
    assert not User.objects.get().has_usable_password()
    assert first.get(f"{link}?next=//elsewhere.example/").url == "/"
    assert "has been used" in second.get(link, follow=True).text
    first.post("/account/", dict.fromkeys(["new_password1", "new_password2"], "a long phrase"))
    assert second.post("/sign-in/", {"username": "new", "password": "a long phrase"}).url == "/"


def test_guessing_a_password_locks_that_name_only():
    for name in ("guessed", "colleague"):
        User.objects.create_user(name, password="right")

    def sign_in(name, password):
        return Client().post("/sign-in/", {"username": name, "password": password}).status_code

    for _ in range(10):
        sign_in("guessed", "wrong")
    assert (sign_in("guessed", "right"), sign_in("colleague", "right")) == (429, 302)


def test_a_token_is_made_and_revoked_on_the_account_page(pages):
    token = re.search(r'new-token">(\w+)', pages.post("/account/tokens/").text)[1]
    api = APIClient(HTTP_AUTHORIZATION=f"Token {token}")
    assert api.get("/api/v1/runs/").status_code == 200
    assert token not in pages.get("/account/").text
    pages.post("/account/tokens/revoke/", {"key": token[:15]})
    assert api.get("/api/v1/runs/").status_code == 401


def test_secrets_are_private_and_health_is_public(settings):
    assert Client().get("/healthz").status_code == 200
    for name in ("secret_key", "mednas.sqlite3", "datasets"):
        assert (settings.HOME / name).stat().st_mode & 0o077 == 0
