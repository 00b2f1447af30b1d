# frozen_string_literal: true

# Times the functions of docs/numpy-functions.md, stacks of matrices and sparse solvers, on the same inputs as NumPy and
# SciPy on the CPU, or as CuPy on a GPU, where there are 16 times the elements.
#   ruby -Ilib bench/functions.rb [NAME...]

require "tmpdir"
require "cumo/narray"
require_relative "measurement"

Linalg = Cumo::Linalg
Sparse = Cumo::Sparse
# A Butterworth filter of order 4 that passes a tenth of the band.
LOW_PASS = [[0.0004166, 0.0016664, 0.0024996, 0.0016664, 0.0004166],
            [1, -3.18063855, 3.86119435, -2.11215536, 0.43826514]].freeze

# What each side evaluates among the inputs: ours, and then the peer's.
WORKLOADS = {
  "einsum_matrices" => [-> { Cumo.einsum("ji,jk->ik", m, n) }, "np.einsum('ji,jk->ik', m, n, optimize=True)"],
  "einsum_chain" => [-> { Cumo.einsum("ij,jk,k->i", m, n, v) }, "np.einsum('ij,jk,k->i', m, n, v, optimize=True)"],
  "einsum_rows" => [-> { Cumo.einsum("ij,ij->i", m, n) }, "np.einsum('ij,ij->i', m, n)"],
  "einsum_3x3" => [-> { Cumo.einsum("bij,bjk->bik", small, small) }, "np.einsum('bij,bjk->bik', small, small)"],
  "tensordot" => [-> { m.tensordot(n, axes: [1, 1]) }, "np.tensordot(m, n, (1, 1))"],
  "cross" => [-> { small.cross(small.reverse(0)) }, "np.cross(small, small[::-1])"],
  "add_at" => [-> { x.dup.add_at(picks, y) }, "at(np.add, x, picks, y)"],
  "add_at_few" => [-> { v.dup.add_at(few, x) }, "at(np.add, v, few, x)"],
  "add_at_rows" => [-> { m.dup.add_at(few[0...v.size], n) }, "at(np.add, m, few[:len(v)], n)"],
  "max_at" => [-> { x.dup.max_at(picks, y) }, "at(np.maximum, x, picks, y)"],
  "put_along_axis" => [-> { m.dup.put_along_axis(order, m, axis: 1) }, "put(m, order)"],
  "take" => [-> { x.take(picks) }, "np.take(x, picks)"],
  "stack" => [-> { Cumo.stack([x, y], axis: 1) }, "np.stack([x, y], 1)"],
  "sliding_mean" => [-> { x.sliding_window_view(16).mean(1) }, "tricks.sliding_window_view(x, 16).mean(1)"],
  "nonzero" => [-> { (m > 0).nonzero }, "np.nonzero(m > 0)"],
  "argwhere" => [-> { (m > 0).argwhere }, "np.argwhere(m > 0)"],
  "unravel_index" => [-> { picks.unravel_index(m.shape) }, "np.unravel_index(picks, m.shape)"],
  "partition" => [-> { x.partition(x.size / 2).slice(x.size / 2) }, "np.partition(x, x.size // 2)[x.size // 2]"],
  "lexsort" => [-> { Cumo.lexsort([x, few]) }, "np.lexsort(np.stack([x, few]))"],
  "isin" => [-> { x.isin(y) }, "np.isin(x, y)"],
  "isin_integers" => [-> { picks.isin(few) }, "np.isin(picks, few)"],
  "intersect1d" => [-> { picks.intersect1d(picks * 3) }, "np.intersect1d(picks, picks * 3)"],
  "histogram2d" => [-> { x.histogram2d(y, 50)[0] }, "np.histogram2d(x, y, 50)[0]"],
  "floor_divide" => [-> { x.floor_divide(y) }, "x // y"],
  "mod" => [-> { picks.mod(few + 1) }, "picks % (few + 1)"],
  "logaddexp" => [-> { x.logaddexp(y) }, "np.logaddexp(x, y)"],
  "nan_to_num" => [-> { x.nan_to_num }, "np.nan_to_num(x)"],
  "log_softmax" => [-> { m.log_softmax }, "special.log_softmax(m, axis=-1)"],
  "round" => [-> { x.round(2) }, "np.round(x, 2)"],
  "mask_times" => [-> { (x > 0) * y }, "(x > 0) * y"],
  "average" => [-> { x.average(weights: y.abs, keepdims: true) }, "np.average(x, weights=abs(y))"],
  "corrcoef" => [-> { m.corrcoef }, "np.corrcoef(m)"],
  "var" => [-> { m.var(axis: 0, ddof: 0) }, "m.var(0)"],
  "percentile" => [-> { x.percentile([5, 50, 95]) }, "np.percentile(x, [5, 50, 95])"],
  "convolve_5" => [-> { x.convolve(v[0...5]) }, "np.convolve(x, v[:5])"],
  "convolve_200" => [-> { x.convolve(v[0...200]) }, "np.convolve(x, v[:200])"],
  "lfilter" => [-> { Cumo.lfilter(*LOW_PASS, x) }, "signal.lfilter(*np.array(#{LOW_PASS}), x)"],
  "lfilter_rows" => [-> { Cumo.lfilter(*LOW_PASS, m) }, "signal.lfilter(*np.array(#{LOW_PASS}), m)"],
  "gradient" => [-> { m.gradient }, "np.gradient(m)"],
  "trapezoid" => [-> { m.trapezoid }, "trapezoid(m)"],
  "polyfit" => [-> { x.polyfit(y, 3) }, "np.polyfit(x, y, 3)"],
  "solve_3x3" => [-> { Linalg.solve(small, small[false, 0..0].abs) }, "la.solve(small, abs(small[..., :1]))"],
  "inv_3x3" => [-> { Linalg.inv(small) }, "la.inv(small)"],
  "det_3x3" => [-> { Linalg.det(small) }, "la.det(small)"],
  "slogdet_3x3" => [-> { Linalg.slogdet(small) }, "la.slogdet(small)"],
  "cholesky_3x3" => [-> { Linalg.cholesky(small, uplo: "L") }, "la.cholesky(small)"],
  "qr_3x3" => [-> { Linalg.qr(some(1000, small)) }, "la.qr(some(1000, small))"],
  "eigh_3x3" => [-> { Linalg.eigh(some(10_000, small)).reverse }, "la.eigh(some(10_000, small))[::-1]"],
  "svd_3x3" => [-> { Linalg.svd(some(10_000, small)).reverse }, "la.svd(some(10_000, small))[1]"],
  "pinv_3x3" => [-> { Linalg.pinv(some(10_000, small)) }, "la.pinv(some(10_000, small))"],
  "solve_32x32" => [-> { Linalg.solve(wide, wide[false, 0..0].abs) }, "la.solve(wide, abs(wide[..., :1]))"],
  "inv_32x32" => [-> { Linalg.inv(wide) }, "la.inv(wide)"],
  "det_32x32" => [-> { Linalg.det(wide) }, "la.det(wide)"],
  "slogdet_32x32" => [-> { Linalg.slogdet(wide) }, "la.slogdet(wide)"],
  "cholesky_32x32" => [-> { Linalg.cholesky(wide, uplo: "L") }, "la.cholesky(wide)"],
  "qr_32x32" => [-> { Linalg.qr(some(1000, wide)) }, "la.qr(some(1000, wide))"],
  "eigh_32x32" => [-> { Linalg.eigh(some(10_000, wide)).reverse }, "la.eigh(some(10_000, wide))[::-1]"],
  "svd_32x32" => [-> { Linalg.svd(some(10_000, wide)).reverse }, "la.svd(some(10_000, wide))[1]"],
  "pinv_32x32" => [-> { Linalg.pinv(some(10_000, wide)) }, "la.pinv(some(10_000, wide))"],
  "schur" => [-> { Linalg.schur(shifted)[0].diagonal.sort }, "np.sort(linalg.schur(shifted)[0].diagonal())"],
  "sqrtm" => [-> { Linalg.sqrtm(shifted) }, "linalg.sqrtm(shifted)"],
  "logm" => [-> { Linalg.logm(shifted) }, "linalg.logm(shifted)"],
  "sparse_sum" => [-> { (grid + grid).dot(heat) }, "(grid + grid) @ heat"],
  "sparse_scaled" => [-> { (grid * 2).dot(heat) }, "(grid * 2) @ heat"],
  "sparse_product" => [-> { grid.dot(grid).dot(heat) }, "(grid @ grid) @ heat"],
  "sparse_diagonal" => [-> { grid.diagonal }, "grid.diagonal()"],
  "sparse_solve" => [-> { grid.solve(heat) }, "solvers.spsolve(grid, heat)"],
  "cg" => [-> { Sparse.cg(grid, heat) }, "iterated(solvers.cg, grid, heat)"],
  "gmres" => [-> { Sparse.gmres(grid, heat) }, "iterated(solvers.gmres, grid, heat)"],
  "normal" => [-> { random.normal(loc: x + 9) }, "np.random.normal(x + 9)"],
  "poisson" => [-> { random.poisson(mean: few) }, "np.random.poisson(few)"]
}.freeze
# These use the host on any device.
ON_HOST = %w[schur sqrtm logm sparse_solve].freeze

# CuPy decomposes some stacks one matrix at a time, which would take minutes. So on a GPU both sides take fewer.
def some(count, stack) = Cumo.device == "cpu" ? stack : stack[0...[count, stack.shape[0]].min, false]

def definite(factors) = factors.dot(factors.swapaxes(1, 2)) + Cumo::DFloat.eye(factors.shape[1])

def dense_inputs(side, random)
  count = side**2
  x, y = Array.new(2) { random.normal(shape: count) }
  m, n = [x, y].map { |list| list.reshape(side, side) }
  small, wide = [3, 32].map { |each| definite(random.normal(shape: [count / (each**2), each, each])) }
  { x:, y:, m:, n:, small:, wide:, v: y[0...side].dup, order: m.argsort, heat: x[0...(side * 447 / 1000)**2].dup,
    picks: random.integers(shape: count, high: count), few: random.integers(shape: count, high: side),
    shifted: (m / Math.sqrt(side)) + (Cumo::DFloat.eye(side) * 2) }
end

# A step of implicit diffusion on a square, with about as many entries as the dense inputs have elements.
def grid_of(count)
  side = Integer.sqrt(count)
  coupling = -Cumo::DFloat.cast((Cumo::Int32.new(count - 1).seq % side).ne(side - 1))
  Sparse.from_diagonals({ 0 => 4.05, 1 => coupling, -1 => coupling, side => -1, -side => -1 }, shape: [count] * 2)
end

def comparison(ours, theirs)
  return unless theirs
  return "the peer raised #{theirs.failure}" if theirs.failure

  ratio = format("%10.2f %7.2fx", theirs.seconds * 1e3, theirs.seconds / ours.seconds)
  ours.agrees_with?(theirs) ? ratio : "#{ratio}, but the results differ"
end

$stdout.sync = true
is_gpu = Cumo.device != "cpu"
random = Cumo::Random::Generator.new(seed: 1)
inputs = dense_inputs(is_gpu ? 4000 : 1000, random)
Cumo.synchronize(inputs.values)
grid = grid_of(inputs[:heat].size)
scope = Struct.new(*inputs.keys, :grid, :random).new(*inputs.values, grid, random)
Dir.mktmpdir("cumo-bench") do |directory|
  Cumo.save(File.join(directory, "inputs.npz"), inputs)
  Sparse.save_npz(File.join(directory, "grid.npz"), grid, compress: false)
  seconds = Float(ENV.fetch("SECONDS_EACH", 0.3))
  Bench::Peers.open("functions_peer.py", directory, Cumo.device, seconds.to_s) do |peers|
    puts format("%-18s %10s %10s %8s", Cumo.device, "ours, ms", "#{peers.names.first}, ms", "speed")
    (ARGV.empty? ? WORKLOADS.except(*(ON_HOST if is_gpu)) : WORKLOADS.slice(*ARGV)).each do |name, (work, expression)|
      # All results are computed, and the last is compared.
      ours = Bench::Measurement.of(seconds:) { [scope.instance_exec(&work)].flatten.tap { Cumo.synchronize(_1) }.last }
      theirs = peers.measure(expression).values.first
      puts format("%-18s %10.2f %s", name, ours.seconds * 1e3, comparison(ours, theirs))
    end
  end
end
