"""Walks the group tree by name. Keycloak's own look-up by path confuses a group called `a/b` with `b` under `a`."""

from collections.abc import Iterator

from bridge.access.paths import below, segments
from bridge.keycloak.api import Api, Row
from bridge.keycloak.sharing import Memo


class Groups:
    """Remembers what it has listed, so an instance serves one pass over the realm and no more."""

    def __init__(self, api: Api, *, many: bool) -> None:
        """With `many` look-ups ahead, one list of all top-level groups is cheaper than a search for each."""
        self._api = api
        self._many = many
        self._memo = Memo()

    async def walk(self, path: str) -> tuple[list[str], bool]:
        """The ids along the path as far as it exists, and whether that is to its end."""
        ids: list[str] = []
        for name in segments(path):
            # A search is trimmed, so it cannot find a name with a space at either end.
            if ids or self._many or name != name.strip():
                found = (await self.children(ids[-1] if ids else None)).get(name)
            else:
                found = next((row["id"] for row in await self._search(name) if row.get("name") == name), None)
            if found is None:
                return ids, False
            ids.append(found)
        return ids, True

    async def children(self, parent: str | None) -> dict[str, str]:
        """Ids by name."""

        async def read() -> dict[str, str]:
            return {row["name"]: row["id"] for row in await self._list(parent, brief=True)}

        return await self._memo.once(parent, read)

    async def with_descendants(self, roots: set[str]) -> set[str]:
        found, queue = set(roots), list(roots)
        for group in queue:
            new = set((await self.children(group)).values()) - found
            found |= new
            queue += new
        return found

    async def everything(self) -> list[Row]:
        """Every group, with its role mappings."""

        async def read() -> list[Row]:
            rows = await self._list(None, brief=False)
            for row in rows:
                rows += await self._list(row["id"], brief=False)
            return rows

        return await self._memo.once(("everything",), read)

    async def paths_ending_like(self, path: str) -> list[str]:
        names = {segments(path)[-1], path.removeprefix("/")}
        found = _paths([row for name in names for row in await self._search(name)])
        return [each for each in found if segments(each)[-1] in names]

    async def namesakes(self, group: str) -> int:
        """How many groups anywhere have its name in any case, itself included."""
        name = (await self._api.one("/groups/{}", group))["name"].strip().lower()
        found = _paths(await self._api.rows("/groups", need="name", search=name, subGroupsCount="false"))
        return [segments(each)[-1].strip().lower() for each in found].count(name)

    async def _list(self, parent: str | None, *, brief: bool) -> list[Row]:
        template, names = ("/groups/{}/children", [parent]) if parent else ("/groups", [])
        brevity = str(brief).lower()
        return await self._api.rows(
            template, *names, need="name", long=True, subGroupsCount="false", briefRepresentation=brevity
        )

    async def _search(self, name: str) -> list[Row]:
        """The top-level groups that have this name or lead to a group that has."""
        if not name.strip():
            return []
        return await self._memo.once(
            ("search", name),
            lambda: self._api.rows("/groups", need="name", search=name, exact="true", subGroupsCount="false"),
        )


def _paths(rows: list[Row], above: str = "") -> Iterator[str]:
    for row in rows:
        yield (path := below(above, row["name"]))
        yield from _paths(row.get("subGroups", []), path)
