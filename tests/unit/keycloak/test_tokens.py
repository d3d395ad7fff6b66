import asyncio

import pytest
import requests
import responses
from jwcrypto.common import base64url_encode

from bridge.keycloak.errors import Unreachable
from bridge.keycloak.tokens import Connection, Tokens, fetch_token

SECRET = "the-client-secret"
CONNECTION = Connection("https://keycloak.example.com/auth", "a#b", "bridge", lambda: SECRET)
ENDPOINT = "https://keycloak.example.com/auth/realms/a%23b/protocol/openid-connect/token"
TOKEN = {"access_token": "e30." + base64url_encode('{"sub": "account"}') + ".x", "expires_in": 300}


@pytest.fixture
def server():
    with responses.RequestsMock() as mock:
        yield mock


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        ({"status": 401, "json": {"error": "invalid_client"}}, "client secret"),
        ({"status": 404, "body": "<html>Not Found</html>"}, "BRIDGE_KEYCLOAK_REALM"),
        ({"status": 502, "body": f"<html>{SECRET}</html>"}, "proxy"),
        ({"body": "<html>Sign in</html>"}, "not a token"),
        ({"body": ""}, "not a token"),
        ({"body": '{"access_token": "a'}, "not a token"),
        ({"json": TOKEN | {"access_token": "opaque"}}, "not a token"),
        ({"json": TOKEN | {"expires_in": None}}, "not a token"),
        ({"body": requests.ConnectTimeout()}, "cannot connect"),
        ({"body": requests.exceptions.SSLError()}, "cannot connect"),
    ],
)
def test_a_failure_says_what_to_check_and_quotes_no_answer(server, answer, advice):
    server.post(ENDPOINT, **answer)
    with pytest.raises(Unreachable, match=advice) as failure:
        fetch_token(CONNECTION)
    assert SECRET not in str(failure.value)


async def test_concurrent_callers_share_one_request(server):
    endpoint = server.post(ENDPOINT, json=TOKEN)
    tokens = Tokens(CONNECTION)
    got = await asyncio.gather(*(tokens.get() for _ in range(10)))
    assert {token.account_id for token in got} == {"account"}
    assert endpoint.call_count == 1


async def test_concurrent_callers_share_one_failure(server):
    endpoint = server.post(ENDPOINT, status=503)
    tokens = Tokens(CONNECTION)
    got = await asyncio.gather(*(tokens.get() for _ in range(10)), return_exceptions=True)
    assert {type(each) for each in got} == {Unreachable}
    assert endpoint.call_count == 1
