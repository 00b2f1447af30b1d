"""Runs the workloads of workloads.rb on NumPy, CuPy and PyTorch, for run.rb.

Arguments: "cpu" or "cuda", the directory of the inputs, and any peers to leave out. It prints the peers that it found,
then answers each workload name on stdin with their median seconds and a digest of their results, all as lines of JSON.
"""

import functools
import importlib
import json
import statistics
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy

import huge_pages

huge_pages.restore()

LEAST_RUNS, MOST_RUNS, SECONDS = 5, 200, 0.3


def optional(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


def like_numpy(xp, special):
    """What differs between the peers, for one that has NumPy's interface."""
    generator = xp.random.default_rng(1)
    return SimpleNamespace(
        xp=xp, array=xp.asarray, erf=special and special.erf, copy=lambda x: x.copy(), sort=xp.sort,
        var=lambda x, **options: x.var(ddof=1, **options), std=lambda x: x.std(ddof=1, axis=0),
        row_max=lambda x: x.max(axis=1, keepdims=True), count=xp.count_nonzero,
        normal=lambda n: generator.standard_normal(n, dtype=xp.float32),
        wait=(lambda: None) if xp is numpy else xp.cuda.Device().synchronize,
        widen=lambda x: x.astype(xp.result_type(x.dtype, xp.float64)), positions=xp.arange,
    )


def like_torch(torch, device):
    torch.backends.cuda.matmul.allow_tf32 = False
    return SimpleNamespace(
        xp=torch, array=lambda x: torch.from_numpy(x).to(device), erf=torch.erf, copy=torch.clone,
        sort=lambda x: torch.sort(x).values, std=lambda x: x.std(dim=0), count=torch.count_nonzero,
        var=lambda x, axis=None, keepdims=False: x.var(dim=axis, keepdim=keepdims),
        row_max=lambda x: x.amax(dim=1, keepdim=True), normal=lambda n: torch.randn(n, device=device),
        wait=getattr(torch, device).synchronize, widen=lambda x: x.to(torch.promote_types(x.dtype, torch.float64)),
        positions=lambda n: torch.arange(n, device=device),
    )


def single_operations(peer, v):
    xp = peer.xp
    return {
        "copy": lambda: peer.copy(v.a),
        "add": lambda: v.a + v.b,
        "exp": lambda: xp.exp(v.a),
        "compare": lambda: v.a > v.b,
        "add_transposed": lambda: v.m + v.m.T,
        "complex_row_mul": lambda: v.zm * v.zm[0],
        "sum": lambda: v.a.sum(),
        "var": lambda: peer.var(v.a),
        "var_f64": lambda: peer.var(v.d),
        "var_complex": lambda: peer.var(v.z),
        "stddev_axis0": lambda: peer.std(v.m),
        "mean_axis1": lambda: v.m.mean(axis=1),
        "sum_short_rows": lambda: v.tall.sum(axis=1),
        "argmax_axis1": lambda: v.m.argmax(axis=1),
        "cumsum": lambda: v.a.cumsum(axis=0),
        "cumsum_axis0": lambda: v.m.cumsum(axis=0),
        "mask": lambda: v.a[v.a > 0.5],
        "gather": lambda: v.a[v.idx],
        "sort": lambda: peer.sort(v.a[: len(v.a) // 4]),
        "rand_norm": lambda: peer.normal(len(v.a)),
        "gemm": lambda: v.g @ v.h,
    }


def chains(peer, v, compiled):
    xp = peer.xp

    def black_scholes(rate=0.02, volatility=0.3):
        def normal_cdf(x):
            return 0.5 * (1 + peer.erf(x * 0.70710678))

        price, strike, years = 5 + 25 * v.a, 1 + 99 * v.b, 0.25 + 9.75 * v.c
        spread = volatility * xp.sqrt(years)
        d1 = (xp.log(price / strike) + (rate + 0.5 * volatility * volatility) * years) / spread
        return price * normal_cdf(d1) - strike * xp.exp(-rate * years) * normal_cdf(d1 - spread)

    def softmax():
        e = xp.exp(v.m - peer.row_max(v.m))
        return e / e.sum(axis=1, keepdims=True)

    def layernorm():
        return (v.m - v.m.mean(axis=1, keepdims=True)) / xp.sqrt(peer.var(v.m, axis=1, keepdims=True) + 1e-5)

    def heat():
        u = peer.copy(v.m)
        for _ in range(10):
            u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        return u

    def small_steps():
        x = peer.copy(v.a[:1000])
        for _ in range(1000):
            x = x * 0.999 + 0.001
        return x

    return {
        "poly": lambda: 2 * v.a + 3 * v.b - v.c * v.a,
        "gelu": lambda: 0.5 * v.a * (1 + xp.tanh(0.7978846 * (v.a + 0.044715 * v.a * v.a * v.a))),
        "black_scholes": peer.erf and black_scholes,
        "distance": lambda: xp.sqrt(((v.a - v.b) ** 2).sum()),
        "count_inside": lambda: peer.count(v.a * v.a + v.b * v.b < 1),
        "softmax": softmax,
        "layernorm": layernorm,
        "heat": heat,
        "nearest_centre": lambda: ((v.points[:, None, :] - v.centres[None, :, :]) ** 2).sum(axis=2).argmin(axis=1),
        "small_steps": None if compiled else small_steps,
    }


def toolbox(xp, fft, sparse, v):
    n = len(v.a)

    @functools.cache
    def poisson():
        side = round((n // 4) ** (1 / 3))
        point, steps = xp.arange(side**3), [1, side, side * side]
        bands = [-(point[:-step] // step % side != side - 1).astype(float) for step in steps]
        return sparse.diags([xp.full(side**3, 6.0), *bands, *bands], [0, *steps, *(-step for step in steps)]).tocsr()

    @functools.cache
    def scattered():
        places = xp.arange(n // 4, dtype=xp.int32) // 16, v.idx % (n // 64)
        return sparse.coo_matrix((v.d[: n // 4], places), shape=(n // 64, n // 64)).tocsr()

    def times_vector(matrix):
        return sparse and (lambda: matrix() @ v.d[: matrix().shape[1]])

    return {
        "fft": lambda: fft.fft(v.z[: n // 4]),
        "fft_prime": lambda: fft.fft(v.z[:100_003]),
        "fft_rows": lambda: fft.fft(v.zm),
        "ifft_rows": lambda: fft.ifft(v.zm),
        "fft2": lambda: fft.fft2(v.zm),
        "rfft_f64": lambda: fft.rfft(v.d.reshape(v.m.shape)),
        **dict.fromkeys(["csr", "hybrid", "compressed"], times_vector(poisson)),
        "csr_scattered": times_vector(scattered),
        "solve": lambda: xp.linalg.solve(v.system, v.d[: len(v.system)]),
        "eigh": lambda: xp.linalg.eigh(v.dense)[0],
        "svd": lambda: xp.linalg.svd(v.dense)[1],
    }


def inputs(peer, directory):
    v = SimpleNamespace()
    for name, (dtype, shape) in json.loads((directory / "inputs.json").read_text()).items():
        setattr(v, name, peer.array(numpy.fromfile(directory / name, dtype).reshape(shape)))
    side = round(len(v.a) ** 0.5)
    v.m, v.zm, v.tall = v.a.reshape(side, side), v.z.reshape(side, side), v.a.reshape(-1, 4)
    return v


def under_jit(jax, peer, v):
    """The two workloads that are bound by arithmetic, and so show how the cores are used."""
    arrays = {name: jax.device_put(getattr(v, name), jax.devices("cpu")[0]) for name in ("g", "h", "points", "centres")}

    def compiled(name):
        def body(given):
            traced = SimpleNamespace(**given)
            return (single_operations(peer, traced) | chains(peer, traced, True))[name]()

        fast = jax.jit(body)
        return lambda: numpy.asarray(fast(arrays))

    return {name: compiled(name) for name in ("gemm", "nearest_centre")}


def find_peers(device, directory, unwanted):
    """Each peer's name, with its adapter and its workloads."""
    found = {}

    def add(name, peer, *tools):
        v = inputs(peer, directory)
        found[name] = (peer, single_operations(peer, v) | chains(peer, v, compiled=False))
        if tools:
            found[name][1].update(toolbox(peer.xp, *tools, v))
        return v

    if device == "cpu":
        add(f"NumPy {numpy.__version__}", like_numpy(numpy, optional("scipy.special")),
            optional("scipy.fft") or numpy.fft, optional("scipy.sparse"))
        if "PyTorch" not in unwanted and (torch := optional("torch")):
            add(f"PyTorch {torch.__version__.split('+')[0]}", like_torch(torch, device))
        if "JAX" not in unwanted and (jax := optional("jax")):
            peer = like_numpy(numpy, None)
            found[f"JAX {jax.__version__}"] = (peer, under_jit(jax, peer, inputs(peer, directory)))
        return found
    if cupy := optional("cupy"):
        add(f"CuPy {cupy.__version__}", like_numpy(cupy, optional("cupyx.scipy.special")),
            cupy.fft, optional("cupyx.scipy.sparse"))
    if not {"PyTorch", "torch.compile"} <= set(unwanted) and (torch := optional("torch")) and torch.cuda.is_available():
        peer = like_torch(torch, device)
        v = add(f"PyTorch {torch.__version__.split('+')[0]}", peer)
        found["torch.compile"] = (peer, {name: f and torch.compile(f) for name, f in chains(peer, v, True).items()})
    return found


def digest(peer, result):
    """As Bench::Measurement.digest."""
    magnitudes = peer.xp.abs(peer.widen(result.reshape(-1)))
    return [len(magnitudes), float((magnitudes * (peer.positions(len(magnitudes)) % 7 + 1)).sum())]


def measure(peer, body, duration=SECONDS):
    def timed():
        start = time.perf_counter()
        result = body()
        peer.wait()
        return time.perf_counter() - start, result

    timed()
    warm_up = 0
    while warm_up < duration:
        warm_up += timed()[0]
    seconds, result = timed()
    runs = min(max(int(duration / seconds), LEAST_RUNS), MOST_RUNS)
    return {"seconds": statistics.median(timed()[0] for _ in range(runs)), "digest": digest(peer, result)}


def serve(names, answer):
    print(json.dumps(list(names)), flush=True)
    for line in sys.stdin:
        print(json.dumps(answer(*json.loads(line))), flush=True)


def main():
    peers = find_peers(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])

    def answer(name, wanted):
        bodies = {label: (peer, workloads.get(name)) for label, (peer, workloads) in peers.items() if label in wanted}
        return {label: measure(peer, body) for label, (peer, body) in bodies.items() if body}

    serve(peers, answer)


if __name__ == "__main__":
    main()
