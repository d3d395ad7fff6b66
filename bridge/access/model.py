"""The base of the spec's models, which read an object as the API server does.

A rule that spans fields stands as a `Rule`: one message, with its test in CEL for the API server and in Python
for objects that the API server never checked (older ones, and files).
"""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic.alias_generators import to_camel

# A bare `scopes:` in YAML is null. If that were dropped like other nulls, the grant would turn cluster-wide.
WHERE_WHEN_NULL: dict[str, object] = {"scopes": [], "namespaceSelector": {}, "namespaces": []}


class Rule(NamedTuple):
    message: str
    cel: str
    holds: Callable[[Any], object]


def filled(*fields: str) -> str:
    """CEL: one of these fields is present and not empty."""
    return "(" + " || ".join(f"(has(self.{field}) && size(self.{field}) > 0)" for field in fields) + ")"


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, alias_generator=to_camel, use_attribute_docstrings=True)
    rules: ClassVar[tuple[Rule, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _read_nulls_as_the_api_server_does(cls, data: Any) -> Any:
        if not isinstance(data, dict) or None not in data.values():
            return data
        known = {field.alias for field in cls.model_fields.values()} - WHERE_WHEN_NULL.keys()
        return {
            k: WHERE_WHEN_NULL.get(k) if v is None else v for k, v in data.items() if not (v is None and k in known)
        }

    @model_validator(mode="after")
    def _check_rules(self) -> Self:
        for rule in self.rules:
            if not rule.holds(self):
                raise ValueError(rule.message)
        return self
