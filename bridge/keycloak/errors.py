"""How a read of Keycloak fails."""


class Unreadable(Exception):
    """The answer is unknown. The message goes into the status, so it is stable and holds no secret or answer body."""


class Unreachable(Unreadable):
    """Keycloak as a whole may be down or refusing the bridge, so other reads would probably fail as well."""


class Gone(Unreadable):
    """Keycloak itself says that the thing does not exist. Where nobody expects that, it is just a failed read."""


def untrusted(why: str) -> Unreachable:
    advice = "check it, BRIDGE_KEYCLOAK_URL and BRIDGE_KEYCLOAK_CA_FILE"
    return Unreachable(f"Keycloak's certificate is not trusted ({why}); {advice}")
