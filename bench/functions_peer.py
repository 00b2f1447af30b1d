"""Times expressions for functions.rb: with NumPy and SciPy on the CPU, and with CuPy on a GPU."""

import inspect
import json
import os
import statistics
import sys
import timeit

import numpy
import scipy.sparse

import huge_pages

huge_pages.restore()
directory, device, seconds = sys.argv[1:]
if device == "cpu":
    import numpy as np
    from scipy import linalg, signal, sparse, special
    from scipy.sparse import linalg as solvers
    peer, wait = "NumPy", lambda: None
else:
    import cupy as np
    from cupyx.scipy import linalg, signal, sparse, special
    from cupyx.scipy.sparse import linalg as solvers
    peer, wait = "CuPy", np.cuda.Device().synchronize


def at(ufunc, array, indices, values):
    array = array.copy()
    ufunc.at(array, indices, values)
    return array


def put(array, indices):
    copy = array.copy()
    np.put_along_axis(copy, indices, array, 1)
    return copy


def some(count, stack):
    return stack if device == "cpu" else stack[:count]


def iterated(solver, matrix, b):
    return solver(matrix, b, **{"rtol" if "rtol" in inspect.signature(solver).parameters else "tol": 1e-5})[0]


la, tricks = np.linalg, np.lib.stride_tricks
trapezoid = getattr(np, "trapezoid", None) or np.trapz
grid = sparse.csr_matrix(scipy.sparse.load_npz(os.path.join(directory, "grid.npz")))
names = {**globals(), **{name: np.asarray(array) for name, array in numpy.load(os.path.join(directory, "inputs.npz")).items()}}


def measure(expression):
    result = eval(expression, names)
    magnitudes = abs(np.asarray(result[-1] if isinstance(result, (list, tuple)) else result).astype("f8")).ravel()
    timer = timeit.Timer(expression + "; wait()", globals=names)
    times = timer.repeat(min(max(int(float(seconds) / timer.timeit(1)), 3), 200), 1)
    digest = [magnitudes.size, float((magnitudes * (np.arange(magnitudes.size) % 7 + 1)).sum())]
    return {"seconds": statistics.median(times), "digest": digest}


print(json.dumps([peer]), flush=True)
for line in sys.stdin:
    try:
        answer = {peer: measure(json.loads(line)[0])}
    except Exception as error:
        answer = {peer: {"failure": f"{type(error).__name__}: {error}".splitlines()[0]}}
    print(json.dumps(answer), flush=True)
