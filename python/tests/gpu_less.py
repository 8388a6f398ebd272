"""Kernels, and ways to compile and launch them without a GPU."""

from types import SimpleNamespace

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


def target(gpu):
    return GPUTarget("hip", gpu, 64 if gpu.startswith("gfx9") else 32)


@triton.jit
def matmul(a, b, c, n, TILE: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, n, 32):
        k = start + tl.arange(0, 32)
        left = tl.load(a + rows * n + k[None, :])
        right = tl.load(b + k[:, None] * n + columns)
        total = tl.dot(left, right, total)
    tl.store(c + rows * n + columns, total.to(tl.float16))


@triton.jit
def scan(a, b, c, n, TILE: tl.constexpr):
    """Products with several readers, which LLVM's versions fuse in different ways."""
    at = tl.arange(0, TILE)[:, None] * n + tl.arange(0, TILE)[None, :]
    product = tl.load(a + at).to(tl.float32) * tl.load(b + at).to(tl.float32) * 1.7
    tl.store(c + at, tl.cumsum(product, 1) / (product + 3.0))


@triton.jit(noinline=True)
def twice(value):
    return value * 2


@triton.jit
def caller(a, b, c, n, TILE: tl.constexpr):
    at = tl.arange(0, TILE) + twice(n)
    tl.store(c + at, tl.load(a + at) + tl.load(b + at))


def source(kernel=matmul, tile=32):
    types = {"a": "*fp16", "b": "*fp16", "c": "*fp16", "n": "i32", "TILE": "constexpr"}
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(4)}
    return ASTSource(kernel, types, {"TILE": tile}, aligned)


def build(gpu="gfx942", kernel=matmul, tile=32, **options):
    return triton.compile(source(kernel, tile), target=target(gpu), options=options)


def kept(tile=32):
    """Whose code a kernel gets, for processes that can only send plain data back."""
    return getattr(build(tile=tile).metadata, "wavesched", {"kept": None})["kept"]


class Tensor:
    dtype = tl.float16

    def data_ptr(self):
        return 4096


class Driver:
    """Stands in for a gfx942, and notes the binary of each launch."""

    def __init__(self):
        self.launched = []
        self.utils = SimpleNamespace(
            load_binary=lambda name, binary, *_: (object(), binary, 0, 0, 1024),
            unload_module=lambda _: None,
            get_device_properties=lambda _: {"max_shared_mem": 65536},
        )

    def launcher_cls(self, *_):
        return lambda x, y, z, stream, function, *_: self.launched.append(function)

    def get_current_device(self):
        return 0

    def get_current_stream(self, _):
        return 0

    def get_current_target(self):
        return target("gfx942")
