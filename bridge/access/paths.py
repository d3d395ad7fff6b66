"""Group paths. `~/` is a slash within a name, as Keycloak writes it."""

import re


def segments(path: str) -> list[str]:
    return [name.replace("~/", "/") for name in re.split(r"(?<!~)/", path.removeprefix("/"))]


def below(parent: str, name: str) -> str:
    """The parent of a top-level group is the empty path."""
    return f"{parent}/{name.replace('/', '~/')}"
