"""Routes each change, by its old and its new state, to the UserAccess objects that it concerns."""

import time
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import replace

from bridge.access import names
from bridge.access.binding import Binding
from bridge.access.intent import Intent
from bridge.access.membership import Source
from bridge.access.role import ClusterRole
from bridge.access.useraccess import UserAccess
from bridge.controller.agenda import Agenda
from bridge.controller.progress import Alarms
from bridge.routes import Routes
from bridge.telemetry.cause import Cause
from scopes.index import Namespace, NamespaceIndex, Term
from scopes.match import Requirement, matches

_FREE_REPAIRS = 3
_FIGHT_SECONDS = 30
_MAX_REPAIR_PAUSE = 5
# Well over the default Lease. A change that is older has been dealt with by the last leader.
_MISSED_SECONDS = 60


class Router:
    def __init__(self, agenda: Agenda, leading: Callable[[], bool], wake_all: Callable[[Cause], None]) -> None:
        self._agenda = agenda
        self._leading = leading
        self._wake_all = wake_all
        self._by_source: Routes[Source, str] = Routes()
        self._by_name: Routes[tuple[str, str], str] = Routes()
        self._by_term: Routes[Term, str] = Routes()
        self._selects: dict[str, set[tuple[Requirement, ...]]] = {}
        self._fights: dict[str, tuple[int, float]] = {}
        self._missed: deque[tuple[str, Cause, Collection[str]]] = deque(maxlen=1000)
        self._repairs = Alarms(lambda name, when: agenda.wake(name, Cause("binding", when), urgent=True))

    def follow(self, intent: Intent, namespaces: NamespaceIndex) -> tuple[list[Source], list[Source]]:
        """Notes what the intent depends on. Returns the sources that have come into use and gone out of it."""
        name = intent.name
        selects = {part.reach.selects for part in intent.parts if part.reach.selects is not None}
        things = [("role", role) for role in intent.roles]
        things += [("namespace", namespace) for part in intent.parts for namespace in part.reach.named]
        if intent.state in ("gone", "foreign"):
            self._fights.pop(name, None)
        else:
            things.append(("label", names.label_value(name)))
        self._by_name.set(name, things)
        if selects != self._selects.get(name, set()):
            self._by_term.set(name, (term for requirements in selects for term in namespaces.anchor(requirements)))
            self._selects[name] = selects
            if not selects:
                del self._selects[name]
        return self._by_source.set(name, intent.all_sources)

    def take_over(self) -> None:
        """Puts what may have been revoked while nobody led ahead of a new leader's pass over everything."""
        while self._missed:
            name, cause, subjects = self._missed.popleft()
            if cause.at > time.time() - _MISSED_SECONDS:
                self._agenda.wake(name, cause, subjects, urgent=True)

    def companions(self, source: Source) -> frozenset[Source]:
        return self._by_source.beside(source)

    def source_changed(self, source: Source, subjects: frozenset[str], cause: Cause) -> None:
        for name in self._by_source.get(source):
            self._wake(name, cause, subjects, urgent=bool(subjects))

    def grant_changed(self, old: UserAccess | None, new: UserAccess | None) -> None:
        if old and new and replace(old, version=new.version, status_json=new.status_json) == new:
            work = self._agenda.work.get(new.name)
            if old.status_json == new.status_json or (work and work.reporting) or not self._leading():
                return
        if grant := new or old:
            self._wake(grant.name, Cause("useraccess"), urgent=old is not None)
            if not self._leading():
                # A standby has to follow the new spec's sources.
                self._agenda.resume(grant.name, urgent=False)

    def namespace_changed(self, old: Namespace | None, new: Namespace | None) -> None:
        states = [namespace for namespace in (old, new) if namespace]
        cause = Cause("namespace")

        def verdict(namespace: Namespace | None, requirements: tuple[Requirement, ...]) -> bool | None:
            return namespace.terminating if namespace and matches(requirements, namespace.labels) else None

        concerned = set(self._by_name.get(("namespace", states[0].name)))
        for name in {name for namespace in states for term in namespace.terms for name in self._by_term.get(term)}:
            if any(verdict(old, requirements) != verdict(new, requirements) for requirements in self._selects[name]):
                concerned.add(name)
        for name in concerned:
            self._wake(name, cause, urgent=old is not None)

    def role_changed(self, old: ClusterRole | None, new: ClusterRole | None) -> None:
        cause = Cause("clusterrole")
        if role := new or old:
            for name in self._by_name.get(("role", role.name)):
                self._agenda.wake(name, cause, urgent=True)

    def definition_changed(self, old: bool | None, new: bool | None) -> None:
        self._wake_all(Cause("useraccess"))

    def cache_current(self) -> None:
        held, self._agenda.held = self._agenda.held, set()
        for name in held:
            self._agenda.wake(name, Cause("retry"))

    def binding_changed(self, old: Binding | None, new: Binding | None) -> None:
        if not self._leading() or (new and new.origin == "bridge" and self._writing(new.grant, new)):
            return
        if old and new and replace(old, version=new.version, shared=new.shared) == new:
            return
        if old and not new and old.origin == "bridge":
            # A write of ours that is under way may have lost a race. Only its success clears this.
            self._agenda.work_on(old.grant).vanished.add(old.key)
        for binding in {binding.grant: binding for binding in (old, new) if binding}.values():
            if binding.origin != "bridge":
                for name in self._by_name.get(("label", binding.grant)):
                    if not self._writing(name, binding):
                        self._agenda.wake(name, Cause("binding"))
            elif not self._writing(binding.grant, binding):
                self._tampered(binding)

    def _wake(self, name: str, cause: Cause, subjects: Collection[str] = (), *, urgent: bool) -> None:
        if self._leading():
            self._agenda.wake(name, cause, subjects, urgent=urgent)
        elif urgent:
            self._missed.append((name, cause, subjects))

    def _writing(self, name: str, binding: Binding) -> bool:
        """While our own write is under way, its reconcile is going to look at the binding again anyway."""
        work = self._agenda.work.get(name)
        return work is not None and binding.key in work.flying

    def _tampered(self, binding: Binding) -> None:
        """Repairs at once, but ever more slowly while another writer keeps undoing the repairs."""
        name, now = binding.grant, time.time()
        work = self._agenda.work_on(name)
        first = not work.tampered
        work.tampered.add(binding.key)
        rounds, due = self._fights.get(name, (0, 0.0))
        if now < due:
            return
        rounds = (rounds + first) if now < due + _FIGHT_SECONDS else 1
        pause = min(0.1 * 2 ** min(rounds - _FREE_REPAIRS, 10), _MAX_REPAIR_PAUSE) if rounds > _FREE_REPAIRS else 0
        self._fights[name] = (rounds, now + pause)
        if pause:
            self._repairs.set(name, now + pause)
        else:
            self._agenda.wake(name, Cause("binding"), urgent=True)
