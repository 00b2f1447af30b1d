# frozen_string_literal: true

module Bench
  # +passes+ is the least memory traffic, in reads or writes of one SFloat array of N.
  # It is nil where arithmetic is the limit.
  Workload = Struct.new(:name, :kind, :passes, :body)

  # The inputs of the workloads. `peers.py` has the same workloads under the same names.
  class Inputs
    include Cumo::NMath

    MAKERS = {
      **%i[a b c].to_h { |name| [name, proc { Cumo::SFloat.new(n).rand }] },
      d: proc { Cumo::DFloat.new(n).rand },
      z: proc { Cumo::SComplex.new(n).rand },
      idx: proc { Cumo::Int32.new(n / 4).rand(n) },
      **%i[g h].to_h { |name| [name, proc { Cumo::SFloat.new(matrix_side, matrix_side).rand }] },
      points: proc { Cumo::SFloat.new(n / 256, 16).rand },
      centres: proc { Cumo::SFloat.new(32, 16).rand },
      system: proc { Cumo::DFloat.new(side / 2, side / 2).rand(-1, 1) },
      dense: proc { Cumo::DFloat.new(side / 4, side / 4).rand(-1, 1) }
    }.freeze
    STORED = MAKERS.keys.freeze
    attr_reader :side, :matrix_side, :n

    def initialize(side, matrix_side)
      Cumo::NArray.srand(1)
      @side = side
      @matrix_side = matrix_side
      @n = side * side
      @made = {}
    end

    # Each is made on first use, since at the largest sizes they do not all fit.
    MAKERS.each do |name, maker|
      define_method(name) { @made[name] ||= instance_exec(&maker).tap { |array| Cumo.synchronize(array) } }
    end

    def m = @m ||= a.reshape(side, side)

    def zm = @zm ||= z.reshape(side, side)

    def tall = @tall ||= a.reshape(n / 4, 4)

    def normal_cdf(x) = 0.5 * (1 + erf(x * 0.70710678))

    def black_scholes(rate: 0.02, volatility: 0.3)
      price = 5 + (25 * a)
      strike = 1 + (99 * b)
      years = 0.25 + (9.75 * c)
      spread = volatility * sqrt(years)
      d1 = (log(price / strike) + ((rate + (0.5 * volatility * volatility)) * years)) / spread
      (price * normal_cdf(d1)) - (strike * exp(-rate * years) * normal_cdf(d1 - spread))
    end

    def softmax
      e = exp(m - m.max(axis: 1, keepdims: true))
      e / e.sum(axis: 1, keepdims: true)
    end

    def layernorm = (m - m.mean(axis: 1, keepdims: true)) / sqrt(m.var(axis: 1, keepdims: true) + 1e-5)

    def heat
      u = m.dup
      10.times { u[1..-2, 1..-2] = 0.25 * (u[0..-3, 1..-2] + u[2.., 1..-2] + u[1..-2, 0..-3] + u[1..-2, 2..]) }
      u
    end

    def nearest_centre = ((points[true, :new, true] - centres[:new, true, true])**2).sum(axis: 2).argmin(axis: 1)

    # The seven-point Laplacian on a cube of about N / 4 points.
    def poisson(format)
      (@poisson ||= {})[format] ||= begin
        edge = Math.cbrt(n / 4).round
        point = Cumo::Int32.new(edge**3).seq
        bands = [1, edge, edge * edge].flat_map do |step|
          [step, -step].product([-Cumo::DFloat.cast((point[0...-step] / step % edge).ne(edge - 1))])
        end
        Cumo::Sparse.from_diagonals({ 0 => 6.0, **bands.to_h }, shape: [edge**3] * 2, format: format)
      end
    end

    # Sixteen entries a row, at random columns.
    def scattered
      @scattered ||= Cumo::Sparse.from_triplets(Cumo::Int32.new(n / 4).seq / 16, idx % (n / 64), d[0...n / 4],
                                                shape: [n / 64] * 2)
    end

    def times_vector(matrix) = matrix.dot(d[0...matrix.shape[1]])

    def small_steps = 1000.times.inject(a[0...1000].dup) { |x, _| (x * 0.999) + 0.001 }
  end

  def self.single(name, passes, &body) = Workload.new(name, :single, passes, body)

  def self.chain(name, passes, &body) = Workload.new(name, :chain, passes, body)

  def self.tool(name, &body) = Workload.new(name, :toolbox, nil, body)

  # One read and one write: the yardstick for all rows. A `dup` would share its memory.
  COPY = single("copy", 2) { -a }

  WORKLOADS = [
    single("add", 3) { a + b },
    single("exp", 2) { exp(a) },
    single("compare", 2) { a > b },
    single("add_transposed", 2) { m + m.transpose },
    single("complex_row_mul", 4) { zm * zm[0, true] },
    single("sum", 1) { a.sum },
    single("var", 1) { a.var },
    single("var_f64", 2) { d.var },
    single("var_complex", 2) { z.var },
    single("stddev_axis0", 1) { m.stddev(axis: 0) },
    single("mean_axis1", 1) { m.mean(axis: 1) },
    single("sum_short_rows", 1.25) { tall.sum(axis: 1) },
    single("argmax_axis1", 1) { m.argmax(axis: 1) },
    single("cumsum", 2) { a.cumsum },
    single("cumsum_axis0", 2) { m.cumsum(axis: 0) },
    single("mask", 1.5) { a[a > 0.5].dup },
    single("gather", 0.75) { a[idx].dup },
    single("sort", 0.5) { a[0...n / 4].sort },
    single("rand_norm", 1) { Cumo::SFloat.new(n).rand_norm },
    single("gemm", nil) { g.dot(h) },
    chain("poly", 4) { (2 * a) + (3 * b) - (c * a) },
    chain("gelu", 2) { 0.5 * a * (1 + tanh(0.7978846 * (a + (0.044715 * a * a * a)))) },
    chain("black_scholes", 4) { black_scholes },
    chain("distance", 2) { sqrt(((a - b)**2).sum) },
    chain("count_inside", 2) { ((a * a) + (b * b) < 1).count_true },
    chain("softmax", 2) { softmax },
    chain("layernorm", 2) { layernorm },
    chain("heat", 20) { heat },
    chain("nearest_centre", nil) { nearest_centre },
    chain("small_steps", nil) { small_steps },
    tool("fft") { Cumo::FFT.fft(z[0...n / 4]) },
    tool("fft_prime") { Cumo::FFT.fft(z[0...100_003]) },
    tool("fft_rows") { Cumo::FFT.fft(zm) },
    tool("ifft_rows") { Cumo::FFT.ifft(zm) },
    tool("fft2") { Cumo::FFT.fft2(zm) },
    tool("rfft_f64") { Cumo::FFT.rfft(d.reshape(m.shape)) },
    tool("csr") { times_vector(poisson(:csr)) },
    tool("hybrid") { times_vector(poisson(:hybrid)) },
    tool("compressed") { times_vector(poisson(:compressed)) },
    tool("csr_scattered") { times_vector(scattered) },
    tool("solve") { Cumo::Linalg.solve(system, d[0...system.shape[0]]) },
    tool("eigh") { Cumo.synchronize(result = Cumo::Linalg.eigh(dense, uplo: "L")).then { result.first } },
    tool("svd") { Cumo.synchronize(result = Cumo::Linalg.svd(dense)).then { result.first } }
  ].freeze
end
