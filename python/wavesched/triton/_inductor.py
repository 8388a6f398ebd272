"""Keeps `torch.compile` in step with the hook. Nothing here imports PyTorch."""

from __future__ import annotations

import os
import re
import sys

TAG_VARIABLE = "TORCH_COMPILE_CACHE_KEY_TAG"


def follow(cache_key: str | None) -> None:
    """Tells Inductor that Triton's kernels now have this part in their key, or none."""

    def retagged(tag: str) -> str:
        own = re.sub(r"\+wavesched-[^+]*", "", tag)
        return f"{own}+{cache_key}" if cache_key else own

    # Inductor's caches hold finished kernels, under keys that know nothing of Triton's hook.
    if default := retagged(os.environ.get(TAG_VARIABLE, "")):
        os.environ[TAG_VARIABLE] = default
    else:
        os.environ.pop(TAG_VARIABLE, None)
    config = sys.modules.get("torch.compiler.config")
    if config and hasattr(config, "cache_key_tag"):
        # PyTorch has read the variable already, and an assignment holds for one thread only.
        config._config["cache_key_tag"].env_value_default = default
        if (tag := retagged(config.cache_key_tag)) != config.cache_key_tag:
            config.cache_key_tag = tag  # type: ignore[attr-defined]

    # Those in memory go by a kernel's source alone.
    if clear_caches := getattr(sys.modules.get("torch._inductor.utils"), "clear_caches", None):
        clear_caches()

    # Workers take the settings when they start. Inductor starts new ones when it next needs them.
    if workers := sys.modules.get("torch._inductor.async_compile"):
        workers.shutdown_compile_workers()
