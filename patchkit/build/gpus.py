"""The table of AMD GPUs: gfx names, the cards that they stand for, and ROCm's support."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from pathlib import Path

from patchkit.errors import InvalidInputError

NO_GPU = "none"

_BRAND_WORDS = re.compile(r"\((tm|r)\)|\b(amd|radeon|instinct)\b|[\W_]")
_FEATURE = re.compile(r"(sramecc|xnack)[+-]")


@dataclass(frozen=True)
class Gpu:
    """One row of gpus.toml, which describes the fields."""

    gfx: str
    cards: Sequence[str] = ()
    since: str | None = None
    maintenance: str | None = None
    dropped: str | None = None
    mistyped: Sequence[str] = ()
    unsupported: bool = False

    def trouble_with(self, rocm: str) -> tuple[str, str] | None:
        """Why that ROCm release does not fully support this GPU, and the remedy; or None."""
        own_libraries = f"build ROCm's libraries (rocBLAS, MIOpen) for {self.gfx} too"
        if self.unsupported:
            return (
                f"ROCm has no official support for {self.gfx}",
                f"You may have to {own_libraries}.",
            )
        if self.since and _release(rocm) < _release(self.since):
            return (
                f"ROCm {rocm} predates support for {self.gfx}",
                f"Use ROCm {self.since} or later.",
            )
        if self.dropped and _release(rocm) >= _release(self.dropped):
            return (
                f"ROCm dropped {self.gfx} in {self.dropped}",
                f"Use a release before {self.dropped}, or {own_libraries}.",
            )
        if self.maintenance and _release(rocm) >= _release(self.maintenance):
            return (
                f"{self.gfx} has been in maintenance since ROCm {self.maintenance}",
                f"Stay below ROCm {self.dropped}.",
            )
        return None


@cache
def known_gpus() -> dict[str, Gpu]:
    table = tomllib.loads(Path(__file__).with_name("gpus.toml").read_text(encoding="utf-8"))
    return {gfx: Gpu(gfx, **row) for gfx, row in table.items()}


def resolve_gfx(names: Sequence[str]) -> tuple[str, ...]:
    """The gfx names, sorted and without repeats, for gfx names and names of cards."""
    resolved = {gfx for name in names for gfx in _resolve(name)}
    if NO_GPU in resolved and len(resolved) > 1:
        raise InvalidInputError(
            "--gfx none asks for a CPU build, so it can't stand beside a GPU",
            hint="Name either the GPUs, or none.",
        )
    return tuple(sorted(resolved, key=lambda gfx: (len(processor(gfx)), gfx)))


def processor(gfx: str) -> str:
    """gfx906 for gfx906:xnack-."""
    return gfx.partition(":")[0]


def _resolve(name: str) -> list[str]:
    words = name.lower().split()
    if len(words) > 1 and all(word.startswith("gfx") and word != "gfx" for word in words):
        return [gfx for word in words for gfx in _resolve(word)]
    typed, *features = name.strip().lower().split(":")
    if (key := _key(typed)) == NO_GPU:
        return [NO_GPU]
    if key not in _by_key():
        raise InvalidInputError(f"no AMD GPU is known as {name!r}", hint=_suggest(key))
    kinds = {feature[:-1] for feature in features}
    if len(kinds) < len(features) or not all(map(_FEATURE.fullmatch, features)):
        raise InvalidInputError(
            f"{name!r} has an unknown or repeated target feature",
            hint="Write it like gfx906:xnack- or gfx90a:sramecc+:xnack-.",
        )
    return [":".join([_by_key()[key][0], *sorted(features)])]


def _key(name: str) -> str:
    return _BRAND_WORDS.sub("", name.lower())


@cache
def _by_key() -> dict[str, tuple[str, str]]:
    """The gfx name and the proper spelling for each name that is understood."""
    return {
        _key(name): (gpu.gfx, name)
        for gpu in known_gpus().values()
        for name in (gpu.gfx, *gpu.cards)
    }


def _suggest(key: str) -> str:
    meant = [gpu.gfx for gpu in known_gpus().values() if key in gpu.mistyped]
    meant += [gfx for gfx in known_gpus() if sorted(gfx) in (sorted(key), sorted(f"gfx{key}"))]
    close = get_close_matches(key, list(_by_key()), n=3, cutoff=0.6)
    offers = [_described(*_by_key()[each]) for each in dict.fromkeys(meant + close)][:3]
    if not offers:
        return 'Write it like gfx906 or "Radeon VII". `patchkit doctor` lists the GPUs here.'
    return f"Did you mean {' or '.join(offers)}?"


def _described(gfx: str, name: str) -> str:
    return gfx if name == gfx else f"{name} ({gfx})"


def _release(rocm: str) -> tuple[int, ...]:
    return (*map(int, rocm.split(".")), 0)[:2]
