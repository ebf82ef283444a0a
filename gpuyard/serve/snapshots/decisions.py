"""The answer to a snapshot, key by key. docs/snapshots.md describes it."""

from typing import TypedDict


class Start(TypedDict):
    step: int
    job: str
    hosts: list[str]
    reason: str


class Eviction(TypedDict):
    step: int
    job: str
    by: str
    reason: str


class Hold(TypedDict):
    job: str
    hosts: list[str]
    until: int | None
    reason: str


class Rejection(TypedDict):
    job: str
    reason: str


class Moves(TypedDict):
    starts: list[Start]
    evictions: list[Eviction]
    holds: list[Hold]
    rejected: list[Rejection]


class Decisions(Moves):
    format: int
    now: int
    policy: str
    fallback: str | None
    warnings: list[str]
