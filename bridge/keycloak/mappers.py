"""The mappers of the realm's LDAP directories."""

from bridge.keycloak.api import Api
from bridge.keycloak.sharing import Memo

_TYPE = "org.keycloak.storage.ldap.mappers.LDAPStorageMapper"


class Mappers:
    """Remembers them, so an instance serves one pass over the realm and no more."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._memo = Memo()

    async def of(self, provider: str, kind: str) -> list[dict[str, str]]:
        """The settings of each mapper of this kind."""
        rows = await self._memo.once(provider, lambda: self._api.rows("/components", parent=provider, type=_TYPE))
        found = (row.get("config", {}) for row in rows if row.get("providerId") == kind)
        return [{name: values[0] for name, values in config.items() if values} for config in found]
