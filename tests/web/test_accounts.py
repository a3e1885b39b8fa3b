import re

from django.contrib.auth.models import User
from django.test import Client
from rest_framework.test import APIClient

from tests.web.support import clients, current
from webapp.accounts.services import add_user, change_user, create_token, sign_in_path


def test_a_link_signs_in_once_and_leads_to_a_password():
    link, first, second = sign_in_path(add_user("new")), Client(), Client()
    assert not User.objects.get().has_usable_password()
    assert first.post(f"{link}?next=//elsewhere.example/").url == "/"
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


def link_path(text):
    return re.search(r"/sign-in/\d+/[\w-]+/", text)[0]


def test_an_administrator_invites_disables_and_resets_on_the_page():
    admin, (pages, api) = clients("admin", admin=True)[0], clients("colleague")
    invited = admin.post("/people/", {"name": "newcomer"}, follow=True)
    assert "newcomer" in Client().post(link_path(invited.text), follow=True).text
    assert "sign-in/" not in admin.get("/people/").text
    assert "other capitals" in admin.post("/people/", {"name": "Newcomer"}).text

    def works():
        return [pages.get("/").status_code, api.get("/api/v1/runs/").status_code]

    person = User.objects.get(username="colleague")
    old_link, address = sign_in_path(person), f"/people/{person.pk}/"
    admin.post(address, {"action": "disable"})
    assert works() == [302, 401] and Client().get(old_link).url == "/sign-in/"
    admin.post(address, {"action": "enable"})
    assert works() == [302, 401] and Client().post(old_link).url == "/sign-in/"
    pages.post(sign_in_path(person := current(person)))
    api.credentials(HTTP_AUTHORIZATION=f"Token {create_token(person)}")
    old_link = sign_in_path(current(person))
    assert works() == [200, 200]
    link = link_path(admin.post(address, {"action": "reset"}, follow=True).text)
    assert works() == [302, 401]
    assert [Client().post(each).url for each in (old_link, link)] == ["/sign-in/", "/"]


def test_an_administrator_does_the_same_through_the_api_but_not_to_themselves():
    api = clients("admin", admin=True)[1]
    made = api.post("/api/v1/users/", {"name": "second", "admin": True}).json()
    assert made["admin"] and Client().post(link_path(made["link"])).url == "/"
    address = f"/api/v1/users/{made['id']}/"
    changed = api.patch(address, {"active": False}).json()
    assert (changed["active"], changed["admin"]) == (False, True)
    assert api.post(f"{address}reset/").json()["link"] != made["link"]
    own = f"/api/v1/users/{User.objects.get(username='admin').pk}/"
    assert "yourself" in api.patch(own, {"admin": False}).json()["detail"]
    log = [row["subject"] for row in api.get("/api/v1/events/?user=admin").json()["results"]]
    assert log == ["Reset second", "Disabled second", "Invited second as an administrator"]


def test_the_command_line_looks_after_accounts(mednas):
    _, api = clients("someone")
    assert "enabled and an administrator" in mednas("account", "someone", "--admin")
    assert api.get("/api/v1/users/").status_code == 200
    assert "disabled" in mednas("account", "someone", "--disable")
    assert api.get("/api/v1/runs/").status_code == 401
    assert Client().post(link_path(mednas("account", "someone", "--enable", "--reset"))).url == "/"


def test_calls_are_limited_for_each_account(settings, api, outsider):
    settings.CALLS_A_MINUTE = 5
    replies = [api.get("/api/v1/runs/") for _ in range(6)]
    assert [reply.status_code for reply in replies] == [200] * 5 + [429]
    assert int(replies[-1]["Retry-After"]) > 0 and "throttled" in replies[-1].json()["detail"]
    assert outsider[1].get("/api/v1/runs/").status_code == 200


def test_wrong_tokens_are_limited_and_shut_no_one_out(api):
    guesser = APIClient(HTTP_AUTHORIZATION="Token 0123456789abcdef0123")
    assert [guesser.get("/api/v1/runs/").status_code for _ in range(31)] == [401] * 30 + [429]
    assert api.get("/api/v1/runs/").status_code == 200


def test_opening_a_link_does_not_spend_it(settings):
    settings.ALLOWED_HOSTS = ["lab.example", "localhost"]
    link = sign_in_path(add_user("new"))
    preview, person = Client(HTTP_HOST="lab.example"), Client(HTTP_HOST="localhost:8000")
    page = preview.get(link, follow=True).text
    assert "Sign in as new" in page and "send-at-once" not in page
    assert preview.head(link).status_code == 200 and preview.get("/").status_code == 302
    assert "send-at-once" in person.get(link).text and person.post(link).url == "/"


def test_a_name_signs_in_and_is_locked_in_any_capitals():
    User.objects.create_user("Bob", password="right")

    def sign_in(name, password):
        return Client().post("/sign-in/", {"username": name, "password": password}).status_code

    assert sign_in("bob", "right") == 302
    for name in ["bob", "BOB"] * 5:
        sign_in(name, "wrong")
    assert sign_in("Bob", "right") == 429


def test_enabling_brings_back_only_the_password():
    person = User.objects.create_user("away", password="right")
    link = sign_in_path(person)
    for active in (False, True):
        change_user(person, None, active)
    assert Client().post(link).url == "/sign-in/"
    assert Client().post("/sign-in/", {"username": "away", "password": "right"}).url == "/"


def test_making_and_revoking_a_token_are_in_the_audit_log(mednas):
    pages, api = clients("admin", admin=True)
    by_page = re.search(r'new-token">(\w+)', pages.post("/account/tokens/").text)[1]
    by_api, by_command = api.post("/api/v1/tokens/").json()["token"], mednas("token", "admin")
    for key in (by_page[:15], "nothing"):
        pages.post("/account/tokens/revoke/", {"key": key})
    api.delete(f"/api/v1/tokens/{by_api[:15]}/")
    log = [(row["user"], row["subject"]) for row in api.get("/api/v1/events/").json()["results"]]
    assert log[:5] == [
        ("admin", f"Revoked the API token {by_api[:8]}… of admin"),
        ("admin", f"Revoked the API token {by_page[:8]}… of admin"),
        ("", f"Made the API token {by_command[:8]}… of admin"),
        ("admin", f"Made the API token {by_api[:8]}… of admin"),
        ("admin", f"Made the API token {by_page[:8]}… of admin"),
    ]
