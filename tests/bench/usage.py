"""What a contender costs: memory and CPU from the kernel, and requests as the servers count them."""

import os
import re
import time
from pathlib import Path

from tests.stack.bridge import samples

WRITES = ("POST", "PUT", "PATCH", "APPLY", "DELETE")


def megabytes(process, field="VmHWM"):
    """Peak resident memory, or with VmRSS the current one."""
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024 / 1e6


def cpu_seconds(processes):
    stats = (Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split() for process in processes)
    return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")


def cpu_by_program(trial):
    """Seconds so far. Keycloak, which may be another run's process, is among the rest."""
    cluster, running = trial.cluster, [each for each in trial.contender.processes if each.running]
    user, nice, system, _, _, *interrupts = map(int, Path("/proc/stat").read_text().split()[1:8])
    used = {
        "contender": cpu_seconds(running),
        "API server": cpu_seconds([cluster.api_server]),
        "etcd and controllers": cpu_seconds([cluster.etcd, cluster.controllers]),
        "harness": time.process_time(),
    }
    return used | {"the rest": (user + nice + system + sum(interrupts)) / os.sysconf("SC_CLK_TCK") - sum(used.values())}


def becomes_idle(processes, timeout, window=1.0):
    """Waits until they use under 4% of a core each. False if they do not."""
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        before = cpu_seconds(processes)
        time.sleep(window)
        if cpu_seconds(processes) - before < 0.04 * window * len(processes):
            return True
    return False


def keycloak_reads(keycloak, ending=""):
    """Reads of the admin API. The harness makes none while it counts."""
    return sum(
        sample.value
        for sample in samples(keycloak.metrics(), "http_server_requests_seconds_count")
        if sample.labels["method"] == "GET" and re.match(f"/admin/.*{ending}$", sample.labels["uri"])
    )


def requests(cluster, keycloak):
    counts = {"binding writes": 0, "other writes": 0, "lists": 0, "Keycloak reads": keycloak_reads(keycloak)}
    for sample in samples(cluster.http.get("/metrics").text, "apiserver_request_total"):
        verb, resource, subresource = (sample.labels[name] for name in ("verb", "resource", "subresource"))
        if verb in WRITES and resource.endswith("rolebindings"):
            counts["binding writes"] += sample.value
        elif verb in WRITES and (subresource == "status" or resource in ("events", "groups")):
            counts["other writes"] += sample.value
        elif verb == "LIST":
            counts["lists"] += sample.value
    return counts
