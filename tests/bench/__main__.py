"""Measures the bridge beside the floor, and beside any peers that are given, on the same real servers."""

import argparse
import gc
import itertools
import shutil
import signal
import sys
import time
import traceback
from contextlib import contextmanager
from pathlib import Path

from tests.bench import changes, peers, report
from tests.bench.contenders import Bridge, Floor
from tests.bench.realms import Realms
from tests.bench.results import Results, conditions
from tests.bench.scenarios import BRIDGE, CONTENDERS, FLOOR, GROUP_SYNC, RBAC_MANAGER, SCENARIOS, SETS
from tests.bench.trial import Trial
from tests.stack import programs


def main():
    options = parse()
    programs.install_all()
    if options.rbac_manager or options.group_sync_operator:
        peers.isolate()
    sys.stdout.reconfigure(line_buffering=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    gc.disable()  # A collection in the harness would be counted against whoever is being timed.

    makers = {BRIDGE: Bridge, FLOOR: Floor}
    if options.rbac_manager:
        makers[RBAC_MANAGER] = lambda trial: peers.RbacManager(trial, *options.rbac_manager)
    if options.group_sync_operator:
        makers[GROUP_SYNC] = lambda trial: peers.GroupSyncOperator(trial, *options.group_sync_operator)
    options.out.mkdir(parents=True, exist_ok=True)
    results, failed = Results(options.out / "results.json", replace=not options.add), []
    chosen = [each for each in SCENARIOS if each.name in options.scenarios]
    try:
        with Realms() as realms:
            for setup in dict.fromkeys(each.setup for each in chosen):
                if options.keep or not options.runs:
                    realms.open(setup.workload(options.scale).people)
                if options.keep:
                    realms.lend()
                    print("Other runs will use this Keycloak, until Ctrl-C stops it.")
                    signal.pause()
                # Contenders take turns, so that a slow minute does not fall on one of them.
                for run, (name, make) in itertools.product(range(options.runs), makers.items()):
                    due = [each for each in chosen if each.setup == setup and name in each.contenders]
                    due = [each for each in due if run < options.other_runs or each.name in SETS["headline"]]
                    if name in options.only and (name in (BRIDGE, FLOOR) or run < options.peer_runs):
                        while due:
                            print(f"{name}, run {run + 1}: {' '.join(each.name for each in due)}")
                            failed += measure(name, make, due, realms, options, results)
                            gc.collect()
    finally:
        (options.out / "results.md").write_text(report.markdown(results))
        (options.out / "results.svg").write_text(report.chart(results))
    print(f"\n{report.markdown(results, options.scenarios)}\nWrote results.json, .md and .svg to {options.out}")
    return f"Failed, and so not measured: {', '.join(failed)}" if failed else 0


def measure(name, make, due, realms, options, results):
    """Runs scenarios in one trial until one fails, and takes them off `due`. Returns the names of the failed ones."""
    setup, scale, began = due[0].setup, options.scale, time.monotonic()
    world, at_stake = setup.workload(scale), list(due)
    try:
        realm = realms.open(world.people)
        with Trial(setup, scale, world, realm, options.samples) as trial, keeping_logs(trial, options.out):
            trial.prepare(make)
            fill = []
            if setup.filled and trial.contender.binds:
                changes.fill(trial)
                fill = trial.checked_notes()
            while due:
                (scenario,) = at_stake = due[:1]
                scenario.measure(trial)
                notes = (fill if scenario.fill else []) + trial.checked_notes()
                results.add(scenario.name, name, notes, conditions(scale))
                brief = (f"{what} {report.amount(value, unit)}" for what, unit, value in notes)
                print(f"  {time.monotonic() - began:4.0f} s  {due.pop(0).name}: {'; '.join(brief)}")
            at_stake = []
    except Exception:  # One failure must not cost the other measurements.
        traceback.print_exc()
        realms.doubt(world.people)
    del due[: len(at_stake)]
    return [f"{scenario.name} ({name})" for scenario in at_stake]


@contextmanager
def keeping_logs(trial, out):
    try:
        yield
    except Exception:
        for process in trial.contender.processes if trial.contender else ():
            if process.stderr.exists():
                kept = shutil.copy(process.stderr, out / f"{time.strftime('%H%M%S')}-{process.name}.log")
                print(f"The log of {process.name} is kept as {kept}", file=sys.stderr)
        raise


def parse():
    listing = "\n".join(f"  {each.name:21}{each.about}" for each in SCENARIOS)
    parser = argparse.ArgumentParser(
        prog="make bench ARGS=",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog=f"scenarios:\n{listing}\n  {'headline':21}{', '.join(SETS['headline'])}\n  all\n\n"
        f"Loaded realms are kept in {programs.CACHE / 'bench'}. STACK_ETCD names another etcd binary.",
    )
    parser.add_argument("scenarios", nargs="*", default=["standard"], metavar="SCENARIO", help="default: standard")
    parser.add_argument("--runs", type=int, default=3, help="default: 3; 0 only loads the realms and writes the report")
    parser.add_argument("--other-runs", type=int, default=sys.maxsize, help="fewer runs for all but the headline set")
    parser.add_argument("--peer-runs", type=int, default=1, help="default: 1, as peers take minutes")
    parser.add_argument("--samples", type=int, help="revocations in each run; default: 200, fewer at a small scale")
    parser.add_argument("--only", action="append", choices=CONTENDERS, help="only this contender; may be repeated")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size; 0.1 is for trying things out")
    parser.add_argument("--out", type=Path, default=Path("dist/bench"), help="other results there are kept")
    parser.add_argument("--add", action="store_true", help="add to a scenario's earlier runs instead of replacing them")
    parser.add_argument("--keep", action="store_true", help="only keep the scenario's Keycloak running for other runs")
    parser.add_argument("--rbac-manager", nargs=2, type=existing, metavar=("BINARY", "CRD"))
    parser.add_argument("--group-sync-operator", nargs=3, type=existing, metavar=("BINARY", "CRD", "GROUP_CRD"))
    options = parser.parse_args()
    options.scenarios = [name for given in options.scenarios for name in SETS.get(given, [given])]
    if unknown := set(options.scenarios) - set(SETS["all"]):
        parser.error(f"no scenario is called {min(unknown)}; --help lists them")
    if options.scale < 0.1:
        parser.error("--scale must be at least 0.1")
    for peer, files in ((RBAC_MANAGER, options.rbac_manager), (GROUP_SYNC, options.group_sync_operator)):
        if peer in (options.only or ()) and not files:
            parser.error(f"--only {peer} needs --{peer}")
    if options.samples is None:
        options.samples = round(200 * min(1, options.scale))
    if options.samples < 1:
        parser.error("--samples must be at least 1")
    options.only = options.only or CONTENDERS
    return options


def existing(text):
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is not a file")
    return Path(text).resolve()


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("Stopped. What had been measured is in results.json.")
