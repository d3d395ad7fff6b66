"""`rbac-bridge serve`. Every task belongs to one group: if any ends, the process ends."""

import asyncio
import gc
import logging
import secrets
import signal
import socket
from collections.abc import Coroutine

import uvloop
from aiohttp import web
from yarl import URL

from bridge.controller.controller import Controller
from bridge.keycloak.api import Api as KeycloakApi
from bridge.keycloak.directory import Directory
from bridge.keycloak.poll import Poller
from bridge.keycloak.tokens import Connection
from bridge.kube.api import Api as KubeApi
from bridge.kube.credentials import load_credentials
from bridge.kube.lease import Leadership, Lease
from bridge.settings import Settings, SettingsError
from bridge.telemetry import metrics
from bridge.telemetry.logs import start_logging
from bridge.telemetry.setup import TelemetryError, telemetry
from bridge.web.app import application
from bridge.web.relay import Relay
from bridge.web.webhooks import Webhooks

log = logging.getLogger(__name__)


def serve(settings: Settings) -> int:
    """Runs until SIGTERM or SIGINT, and returns the exit code."""
    start_logging(settings.log_level)
    identity = f"{socket.gethostname()}_{secrets.token_hex(4)}"
    # The caches are many long-lived objects without cycles. Scanning them often would stall revocations.
    gc.freeze()
    gc.set_threshold(20_000, 20, 100)
    try:
        with telemetry(settings.instance, identity):
            return uvloop.run(_serve(settings, identity))
    except TelemetryError as error:
        raise SettingsError(str(error)) from error


async def _serve(settings: Settings, identity: str) -> int:
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    async with KubeApi(load_credentials) as kube, KeycloakApi(Connection.of(settings)) as keycloak:
        leadership = Leadership()
        if settings.leader_elect and settings.namespace:
            address = URL.build(host=settings.pod_ip or settings.host, port=settings.port).raw_authority
            leadership = Lease(kube, settings.namespace, settings.instance, identity, address, settings.lease_seconds)
        controller = Controller(
            settings.site, kube, keycloak, leadership, settings.resync_seconds, settings.event_poll_seconds
        )
        relay = Relay(leadership, settings.current_webhook_secret)
        hooks = Webhooks(settings.keycloak_realm, settings.current_webhook_secret, controller.directory, relay)
        metrics.gauge_by(
            "trigger",
            "rbac_bridge.trigger.working",
            "1 for each trigger that is known to work",
            lambda: _triggers(settings, controller.directory, controller.poller),
        )
        metrics.gauge("rbac_bridge.resync.interval", "BRIDGE_RESYNC_SECONDS", lambda: settings.resync_seconds, "s")
        runner = web.AppRunner(
            application(hooks, lambda: controller.cluster.unfilled), access_log=None, shutdown_timeout=1
        )
        await runner.setup()
        try:
            await _listen(runner, settings)
            jobs = {"controller": controller.run(), "relay": relay.run()}
            if settings.event_poll_seconds:
                jobs["poller"] = controller.poller.run()
            return await _run_until(stopping, jobs)
        finally:
            await controller.stop()
            await runner.cleanup()


def _triggers(settings: Settings, directory: Directory, poller: Poller) -> dict[str, int]:
    """A trigger that is switched off has no entry, so that it raises no alert."""
    working = {"resync": int(directory.schedule.resync_works and not directory.unreadable)}
    if settings.current_webhook_secret():
        working["webhook"] = int(directory.hearing.webhooks_work)
    if settings.event_poll_seconds:
        working["poll"] = int(poller.working)
    return working


async def _listen(runner: web.AppRunner, settings: Settings) -> None:
    try:
        await web.TCPSite(runner, settings.host, settings.port).start()
    except OSError as error:
        raise SettingsError(
            f"BRIDGE_HOST, BRIDGE_PORT: cannot listen on {settings.host}:{settings.port}: {error.strerror}"
        ) from error
    log.info(
        "listening on %s:%d; webhooks are %s, polling is %s, resync every %g s",
        settings.host,
        settings.port,
        "open" if settings.current_webhook_secret() else "closed (no secret)",
        "on" if settings.event_poll_seconds else "off",
        settings.resync_seconds,
    )


async def _run_until(stopping: asyncio.Event, jobs: dict[str, Coroutine[None, None, None]]) -> int:
    stop = asyncio.create_task(stopping.wait())
    tasks = [asyncio.create_task(job, name=name) for name, job in jobs.items()]
    await asyncio.wait([stop, *tasks], return_when=asyncio.FIRST_COMPLETED)
    dead = [task for task in tasks if task.done()]
    for task in dead:
        log.critical("the %s has ended, so the process stops", task.get_name(), exc_info=task.exception())
    if not dead:
        log.info("stopping")
    for running in (stop, *tasks):
        running.cancel()
    await asyncio.wait([stop, *tasks])
    return 1 if dead else 0
