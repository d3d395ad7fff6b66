"""A soak is a series of rounds: some changes with a fault among them, and then a wait until the bindings are right."""

import contextlib
import sys
import time
from collections import Counter
from random import Random

from tests.soak import oracle, sabotage
from tests.soak.faults import FAULTS, OUTAGES, WEIGHTS
from tests.soak.judge import Broken, Judge, Ledger
from tests.soak.pair import Pair
from tests.soak.world import World
from tests.stack.history import BindingHistory
from tests.stack.waiting import eventually


class _Feed(BindingHistory):
    def take(self):
        """The writes since the last call."""
        if self._lost:
            raise RuntimeError(f"The history has a gap: {self._lost}")
        taken = self._changes[:]
        del self._changes[: len(taken)]
        return taken


class Soak:
    """The seed fixes the changes and the faults, but not how they interleave with the bridge's work."""

    def __init__(self, stack, seed, *, size=16, broken_rule=None, patience=120, say=print):
        options = {"program": (sys.executable, "-P", sabotage.__file__, broken_rule)} if broken_rule else {}
        self.pair, self.counts, self.faults = Pair(stack, **options), Counter(), Counter()
        self._random, self._patience, self._say = Random(seed), patience, say
        self._world = World(self.pair.release, Random(seed), size)
        self._feed, self._ledger = _Feed(self.pair.release.cluster), Ledger(self.pair.release.cluster.prefix)
        stack.callback(self._feed.stop)

    def run(self, changes, faults):
        """Raises Broken at the first broken promise."""
        world, random = self._world, self._random
        before = world.log.state
        world.populate()
        self.pair.courier.withheld = world.markers
        self.pair.revive()
        self._settle(before, None)
        # Every kind comes once before any comes again.
        planned = random.sample(list(FAULTS), len(FAULTS)) + random.choices(list(FAULTS), WEIGHTS.values(), k=faults)
        for name in planned[:faults]:
            share = (changes - self.counts["changes"]) / (faults - self.faults.total())
            if random.random() < 0.5:
                self._round(random.choice([1, 1, 3]), None)
            last = self.faults.total() == faults - 1
            self._round(max(1, round(share * (1 if last else random.choice([0.1, 0.5, 1, 2.4])))), name)
        self.counts["access reviews"] = oracle.verify(self.pair.release)
        for replica in self.pair.replicas:
            if errors := [line for line in replica.logs() if str(line.get("level")).upper() in ("ERROR", "CRITICAL")]:
                raise Broken(f"{replica.name} logged an error: {errors[0]}")

    def _round(self, changes, name):
        world, began = self._world, time.monotonic()
        before, starts_at = world.log.state, self._random.randrange(changes) // 2
        with contextlib.ExitStack() as during:
            for number in range(changes):
                if name and number == starts_at:
                    during.enter_context(FAULTS[name](self.pair, Random(self._random.random())))
                world.change()
            time.sleep(0.3 if name else 0)
        self.pair.heal()
        self.counts["changes"] += changes
        self.faults.update([name] if name else [])
        self._settle(before, name)
        seconds = time.monotonic() - began
        self._say(f"{self.counts['changes']:6} changes {self.faults.total():4} faults {seconds:5.1f} s  {name or ''}")

    def _settle(self, before, fault):
        world = self._world
        world.mark()
        steps, world.log.steps = world.log.steps, []
        log = [step.text for step in steps]
        try:
            self._follow(Judge(before, steps, outage=fault in OUTAGES), log)
        except Broken as error:
            raise Broken("\n  ".join([f"{error}, under {fault or 'no fault'}, after:", *log])) from None

    def _follow(self, judge, log):
        def differing():
            return {access for access in self._ledger.access ^ judge.expected if access[1] not in self._world.closed}

        def settled():
            self.pair.revive()
            self._judge_writes(judge, log)
            return not differing() and self.pair.is_idle() and not self._judge_writes(judge, log)

        try:
            eventually(settled, timeout=self._patience)
        except AssertionError:
            kept, lacking = sorted(differing() - judge.expected), sorted(differing() & judge.expected)
            raise Broken(f"not settled; missed revocations: {kept[:5]}; missing grants: {lacking[:5]}") from None

    def _judge_writes(self, judge, log):
        writes = self._feed.take()
        for write in writes:
            added, removed = self._ledger.enter(write)
            metadata = write.binding["metadata"]
            names = [sorted(access[3] for access in each) for each in (added, removed)]
            log.append(f"write: {write.type} {metadata.get('namespace')}/{metadata['name']} +{names[0]} -{names[1]}")
            self.counts.update({"writes": 1, "grants": len(added), "revocations": len(removed)})
            # Whatever is in a deleted namespace goes, in the cluster's own time.
            judge.check(added, () if metadata.get("namespace") in self._world.closed else removed)
        return len(writes)
