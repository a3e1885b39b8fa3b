"""Commands that give people access."""

from typing import Annotated

import typer

from webapp.cli.startup import start_django

app = typer.Typer()
Name = Annotated[str, typer.Argument(help="The account's user name.")]


@app.command()
def adduser(
    name: Name,
    admin: Annotated[bool, typer.Option("--admin", help="It may manage accounts.")] = False,
) -> None:
    """Create an account, and print its one-time sign-in link."""
    start_django()
    from webapp.accounts.services import add_user, sign_in_link

    print(sign_in_link(add_user(name, admin)))


@app.command()
def link(name: Name) -> None:
    """Print a new one-time sign-in link, as for a forgotten password."""
    start_django()
    from webapp.accounts.services import find_user, sign_in_link

    print(sign_in_link(find_user(name)))


@app.command()
def token(name: Name) -> None:
    """Print a new API token."""
    start_django()
    from webapp.accounts.services import create_token, find_user

    print(create_token(find_user(name)))


@app.command()
def account(
    name: Name,
    active: Annotated[bool | None, typer.Option("--enable/--disable")] = None,
    admin: Annotated[bool | None, typer.Option("--admin/--no-admin")] = None,
    reset: Annotated[
        bool, typer.Option("--reset", help="End its password, sessions and tokens; print a link.")
    ] = False,
) -> None:
    """Disable, enable or reset an account, or make it an administrator."""
    start_django()
    from webapp.accounts.services import change_user, find_user, reset_user, sign_in_link

    change_user(user := find_user(name), None, active, admin)
    if reset:
        reset_user(user, None)
        return print(sign_in_link(user))
    role = " and an administrator" * user.is_superuser
    return print(f"{user} is {'enabled' if user.is_active else 'disabled'}{role}.")
