"""The model's present state, the steps that led to it, and the chance that chooses them."""

import itertools
from dataclasses import replace

from tests.soak.judge import Step
from tests.soak.model import State


class Log:
    def __init__(self, random):
        self.random, self.numbers, self.state, self.steps = random, itertools.count(), State(), []

    def pick(self, choices):
        return self.random.choice(list(choices))

    def step(self, text, touches, **changed):
        self.state = replace(self.state, **changed)
        self.steps.append(Step(text, self.state, frozenset(touches)))
        return True
