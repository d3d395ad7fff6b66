"""`rbac-bridge plan`."""

import sys
import time
from typing import TYPE_CHECKING

import click

from bridge.cli import options, output
from bridge.cli.exits import CHECK_FAILED, Failure

if TYPE_CHECKING:
    from bridge.review.census import Spelling
    from bridge.review.forecast import Forecast
    from bridge.review.manifests import Manifests
    from bridge.review.world import World

_FILES = click.Path(allow_dash=True)


@click.command("plan")
@click.argument("files", nargs=-1, required=True, type=_FILES)
@click.option("--base", multiple=True, type=_FILES, help="The manifests before the change. What FILES lack is deleted.")
@click.option("--snapshot", type=click.Path(dir_okay=False), help="Use this output of `snapshot`, not the servers.")
@options.output("text", "markdown", "json")
@options.groups_as
@options.live
def command(
    files: tuple[str, ...], base: tuple[str, ...], snapshot: str | None, form: str, spelling: "Spelling"
) -> None:
    """Show who would gain and lose which role where, if FILES were applied. It writes nothing.

    Fails if a manifest is invalid, or names a user, group or role that does not exist.

    \b
    Examples:
      rbac-bridge plan access/payments.yaml
      rbac-bridge plan access/ --base ../main/access/ --snapshot snapshot.json -o markdown
    """
    from bridge.access.crd import KIND
    from bridge.cli.files import read_manifests
    from bridge.review.forecast import Forecast, forecast

    if "-" in files and "-" in base:
        raise Failure("Standard input can be only one of FILES and --base")
    head, old = read_manifests(files), read_manifests(base) if base else None
    # A change that repairs an invalid object must be able to pass. A base that cannot be read at all hides deletions.
    errors = head.findings + [finding for finding in (old.findings if old else ()) if not finding.name]
    if not (errors or head.objects or (old and old.objects)):
        raise Failure(f"There is no {KIND}, Namespace or ClusterRole in {', '.join(files)}", CHECK_FAILED)
    if errors:
        result, basis = Forecast(errors=errors), ""
    else:
        world, basis = _saved(snapshot, spelling) if snapshot else _live(head, old, spelling)
        result = forecast(world, head, old)
    _show(result, basis, form)
    sys.exit(CHECK_FAILED if result.errors else 0)


def _live(head: "Manifests", base: "Manifests | None", spelling: "Spelling") -> tuple["World", str]:
    from dataclasses import replace

    from bridge.access.prose import timestamp
    from bridge.cli.live import Live
    from bridge.review.overlay import applied

    live = Live(spelling)
    live.warn_of_unknown_limits()
    cluster = live.cluster()
    states = [cluster, *(applied(cluster, tree, None) for tree in (head, base) if tree)]
    grants = [state.grant(name) for state in states for name in state.grants]
    # A ClusterRole among the manifests may require a realm role that nothing in the cluster does.
    roles = {f"{n}:{name}": raw for n, state in enumerate(states) for name, raw in state.cluster_roles.items()}
    world = replace(live.world(replace(cluster, cluster_roles=roles), cluster.bound, grants), cluster=cluster)
    return world, f"{cluster.server} at {timestamp(world.time)}"


def _saved(path: str, spelling: "Spelling") -> tuple["World", str]:
    from bridge.access.prose import timestamp
    from bridge.cli.files import read_saved
    from bridge.review.snapshot import Snapshot
    from bridge.review.world import World
    from bridge.settings import SiteSettings, load

    saved = read_saved(path, Snapshot, "snapshot")
    given = {
        name: value for name, value in (saved.settings | options.given()).items() if name in SiteSettings.model_fields
    }
    world = World(load(SiteSettings, **given).site, time.time(), saved.cluster, saved.keycloak, spelling)
    return world, f"a snapshot of {saved.cluster.server} at {timestamp(saved.time)}"


def _show(result: "Forecast", basis: str, form: str) -> None:
    from bridge.cli import digest, tables

    if form == "json":
        output.json({"basis": basis, "changes": result.changes, "errors": result.errors, "notes": result.notes})
    elif form == "markdown":
        click.echo(digest.markdown(result, basis).encode())
    else:
        output.line(digest.summary(result, basis), bold=True)
        tables.section("Changes:", digest.HEADERS, digest.rows(result))
        if result.errors or result.notes:
            output.line()
        for finding in result.notes:
            output.line(f"Note: {finding}", colour="yellow")
        for finding in result.errors:
            output.line(f"Error: {finding}", colour="red")
