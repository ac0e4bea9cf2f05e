"""Loops over stretches of vectors, for operations whose rows are too short for LLVM's own."""

from agentnet.engine.arrays import Vector
from agentnet.engine.kernels import helper
from agentnet.engine.simd import LANES, load, store, total


@helper
def dot(x: Vector, x_at: int, y: Vector, y_at: int, size: int) -> float:
    # Telling the compiler that no index is negative spares it a test on each.
    x_at, y_at, done, result = max(x_at, 0), max(y_at, 0), 0, 0.0
    if size >= LANES:
        sums, done = load(x, x_at) * load(y, y_at), LANES
        while done + LANES <= size:
            sums += load(x, x_at + done) * load(y, y_at + done)
            done += LANES
        result = total(sums)
    while done < size:
        result += x[x_at + done] * y[y_at + done]
        done += 1
    return result


@helper
def add_scaled(weight: float, x: Vector, x_at: int, out: Vector, out_at: int, size: int) -> None:
    x_at, out_at, done = max(x_at, 0), max(out_at, 0), 0
    while done + LANES <= size:
        store(out, out_at + done, load(out, out_at + done) + weight * load(x, x_at + done))
        done += LANES
    for extra in range(LANES - 1):
        if done + extra < size:
            out[out_at + done + extra] += weight * x[x_at + done + extra]
