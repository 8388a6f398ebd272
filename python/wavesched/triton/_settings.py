"""What the user has asked of the hook."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase
from functools import cache, cached_property
from hashlib import sha256
from pathlib import Path

from .. import _native
from .._options import as_text

#: Holds the settings for child processes. `wavesched-triton.pth` knows the name too.
VARIABLE = "WAVESCHED_TRITON"


@dataclass(frozen=True)
class Settings:
    """The scheduler's options as text, and the patterns that choose kernels."""

    options: dict[str, str]
    kernels: list[str]
    skip: list[str]

    @classmethod
    def checked(
        cls, options: Mapping[str, object], kernels: str | Iterable[str], skip: str | Iterable[str]
    ) -> Settings:
        """Takes the arguments of `enable`, so that a mistake shows there and not in a compile."""
        return cls(as_text(options), _patterns(kernels), _patterns(skip))

    @classmethod
    def from_json(cls, text: str) -> Settings:
        return cls(**json.loads(text))

    def to_json(self) -> str:
        return json.dumps(asdict(self), sort_keys=True)

    def selects(self, kernel: str) -> bool:
        def matches(patterns: list[str]) -> bool:
            return any(fnmatchcase(kernel, pattern) for pattern in patterns)

        return matches(self.kernels) and not matches(self.skip)

    @cached_property
    def cache_key(self) -> str:
        """Differs wherever the code that we give Triton might."""
        digest = sha256(_build_digest() + self.to_json().encode()).hexdigest()
        return f"wavesched-{_native.VERSION}-{digest[:32]}"


def _patterns(given: str | Iterable[str]) -> list[str]:
    patterns = [given] if isinstance(given, str) else list(given)
    for pattern in patterns:
        if not isinstance(pattern, str):
            raise TypeError(f"kernels are chosen by name, and {pattern!r} is not a string")
    return patterns


@cache
def _build_digest() -> bytes:
    """Tells apart builds that share a version number, as those from git do."""
    files = [Path(_native.__file__), *sorted(Path(__file__).parent.glob("*.py"))]
    return sha256(b"".join(map(Path.read_bytes, files))).digest()
