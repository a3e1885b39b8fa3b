"""Commands that give people access."""

from typing import Annotated

import typer

from webapp.cli.startup import site_url, start_django

app = typer.Typer()
Name = Annotated[str, typer.Argument(help="The account's user name.")]


@app.command()
def adduser(
    name: Name,
    admin: Annotated[bool, typer.Option("--admin", help="Mark it as an administrator.")] = False,
) -> None:
    """Create an account, and print its one-time sign-in link."""
    start_django()
    from webapp.accounts.services import add_user, sign_in_path

    print(site_url() + sign_in_path(add_user(name, admin)))


@app.command()
def link(name: Name) -> None:
    """Print a new one-time sign-in link, as for a forgotten password."""
    start_django()
    from webapp.accounts.services import find_user, sign_in_path

    print(site_url() + sign_in_path(find_user(name)))


@app.command()
def token(name: Name) -> None:
    """Print a new API token."""
    start_django()
    from webapp.accounts.services import create_token, find_user

    print(create_token(find_user(name)))
