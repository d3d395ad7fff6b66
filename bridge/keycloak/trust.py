"""Lets python-keycloak take an SSL context as `verify`, so that it trusts what the rest of the bridge does."""

from typing import Any

from keycloak import ConnectionManager
from requests import PreparedRequest
from requests.adapters import HTTPAdapter


class _Adapter(HTTPAdapter):
    def build_connection_pool_key_attributes(self, request: PreparedRequest, verify: Any, cert: Any = None) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, True, cert)
        return host, pool | {"ssl_context": verify}

    def cert_verify(self, *_: Any, **__: Any) -> None:
        """The context verifies. The inherited method would add requests' own bundle to what it trusts."""


def accept_context(http: ConnectionManager) -> None:
    http._s.mount("https://", _Adapter())
