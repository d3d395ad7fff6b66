"""Installs the servers and tools, once, into a cache outside the checkout. Needs no root."""

import asyncio
import fcntl
import os
import shutil
import subprocess
import sys
import tarfile
import time
from pathlib import Path

CACHE = Path(
    os.environ.get("STACK_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "keycloak-rbac-bridge"
).resolve()
KEYCLOAK_VERSION = os.environ.get("STACK_KEYCLOAK_VERSION") or "26.7.3"
KUBERNETES_VERSION = "1.34.3"
ETCD_VERSION = "3.4.16"
HELM_VERSIONS = {3: "3.19.0", 4: "4.2.0"}
# The extension uses Keycloak's private interfaces, so an older Keycloak needs an older one.
WEBHOOK_EXTENSION_VERSION = "0.50" if KEYCLOAK_VERSION.startswith("26.4.") else "0.59"
SYSTEM_TRUST_STORES = (Path("/etc/ssl/certs/java/cacerts"), Path("/etc/pki/java/cacerts"))


class InstallError(Exception):
    pass


def conda(*specs):
    """The prefix that holds these conda-forge packages, each given as `name=version`."""

    async def install(prefix):
        import rattler  # Slow to import, and needed only while the cache is cold.

        records = await rattler.solve(
            ["conda-forge"],
            [spec.replace("=", " ", 1) + ".*" for spec in specs],
            gateway=rattler.Gateway(cache_dir=CACHE / "downloads" / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records, prefix, cache_dir=CACHE / "downloads" / "packages", show_progress=sys.stderr.isatty()
        )

    return _once("+".join(specs).replace("=", "-"), lambda prefix: asyncio.run(install(prefix)))


def kubernetes(program):
    """kube-apiserver, kube-controller-manager or kubectl."""
    return conda(f"kubernetes-server={KUBERNETES_VERSION}", f"kubernetes-client={KUBERNETES_VERSION}") / "bin" / program


def etcd():
    if chosen := os.environ.get("STACK_ETCD"):
        if not (found := shutil.which(chosen)):
            raise InstallError(f"STACK_ETCD: {chosen} is not a program")
        return Path(found).resolve()
    return conda(f"etcd={ETCD_VERSION}") / "bin" / "etcd"


def helm(major=3):
    return conda(f"kubernetes-helm={HELM_VERSIONS[major]}") / "bin" / "helm"


def java_home():
    return _java_and_maven() / "lib" / "jvm"


def keycloak(*, stock=False):
    """A Keycloak distribution, already built. Unless it is `stock`, it has the webhook extension."""

    def install(home):
        archive = _maven(f"org.keycloak:keycloak-quarkus-dist:{KEYCLOAK_VERSION}:tar.gz", home / "download")
        with tarfile.open(archive) as tar:
            tar.extraction_filter = getattr(tarfile, "data_filter", None)  # Filters came with Python 3.11.4.
            tar.extractall(archive.parent)
        for entry in (archive.parent / f"keycloak-{KEYCLOAK_VERSION}").iterdir():
            entry.rename(home / entry.name)
        shutil.rmtree(archive.parent)
        if not stock:
            _maven(f"io.phasetwo.keycloak:keycloak-events:{WEBHOOK_EXTENSION_VERSION}", home / "providers")
        # Unless the store is named, the extension takes its place and Keycloak saves no events.
        _run(home / "bin/kc.sh", "build", "--db=dev-file", "--spi-events-store--provider=jpa", "--metrics-enabled=true")

    _java_and_maven()
    # No plus sign in this name: Keycloak 26.4 reads one in its own path as a space.
    return _once(f"keycloak-{KEYCLOAK_VERSION}" + ("" if stock else f"-events-{WEBHOOK_EXTENSION_VERSION}"), install)


def install_all():
    etcd()
    kubernetes("kubectl")
    for major in HELM_VERSIONS:
        helm(major)
    keycloak()


def _java_and_maven():
    return conda("openjdk=21", "maven=3.9")


def _maven(artifact, directory):
    # conda-forge's Java ignores the machine's certificate authorities, which a TLS proxy depends on.
    trust = [f"-Djavax.net.ssl.trustStore={store}" for store in SYSTEM_TRUST_STORES if store.exists()][:1]
    _run(
        _java_and_maven() / "bin" / "mvn",
        "--batch-mode",
        "--quiet",
        f"-Dmaven.repo.local={CACHE / 'downloads' / 'maven'}",
        "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy",
        f"-Dartifact={artifact}",
        f"-DoutputDirectory={directory}",
        MAVEN_OPTS=" ".join([*trust, os.environ.get("MAVEN_OPTS", "")]),
    )
    return next(directory.glob(artifact.split(":")[1] + "*"))


def _run(*command, **env):
    env = os.environ | {"JAVA_HOME": str(java_home())} | env
    done = subprocess.run(command, env=env, cwd=CACHE, capture_output=True, text=True)
    if done.returncode:
        raise InstallError(f"{' '.join(map(str, command))} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")


def _once(name, install):
    """Runs `install(directory)` unless it has finished before. A concurrent run waits; a broken one starts over."""
    directory = CACHE / name
    finished = directory / ".installed"
    if finished.exists():
        return directory
    CACHE.mkdir(parents=True, exist_ok=True)
    print(f"Installing {name} into {CACHE} ...", file=sys.stderr, flush=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            began = time.monotonic()
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
            install(directory)
            finished.touch()
            print(f"Installed {name} in {time.monotonic() - began:.0f} s", file=sys.stderr, flush=True)
    return directory


if __name__ == "__main__":
    try:
        install_all()
        keycloak(stock=True)
    except InstallError as error:
        sys.exit(str(error))
