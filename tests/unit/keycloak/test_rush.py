from types import SimpleNamespace

import pytest

from bridge.keycloak import rush


@pytest.mark.parametrize(("rate", "expected"), [(rush.PER_SECOND - 1, False), (rush.PER_SECOND * 5, True)])
def test_only_a_sustained_high_rate_is_a_rush_and_it_ends_a_second_later(monkeypatch, rate, expected):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(rush, "time", clock)
    meter, verdicts = rush.Rush(), []
    for _ in range(rate * 10):
        clock.now += 1 / rate
        verdicts.append(meter.includes_next(sources=1000))
    assert (any(verdicts[:200]), verdicts[-1]) == (False, expected)
    clock.now += 1.1
    assert not meter.includes_next(sources=1000)
