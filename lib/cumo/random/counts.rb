# frozen_string_literal: true

module Cumo
  module Random
    # Distributions of whole numbers. A count that its dtype cannot hold is a RangeError.
    module Counts
      # Below this mean a count is found by adding up probabilities, of which those beyond the last term are nothing.
      SMALL_MEAN = 10
      LAST_TERM = 48
      # Beyond this, the logarithms of factorials have too few digits to judge a candidate.
      MAX_MEAN = 1e12
      # A Poisson count so far beyond twice its mean has a probability below any height that a candidate is given.
      LONGEST_TAIL = 200
      private_constant :SMALL_MEAN, :LAST_TERM, :MAX_MEAN, :LONGEST_TAIL

      def bernoulli(p:, shape: nil, dtype: :int32)
        p = probability(p: p)
        integer_type(dtype).cast(uniform(shape: shape_for(shape, p)) < p)
      end

      # The failures before a success.
      def geometric(p:, shape: nil, dtype: :int32)
        p = positive(p: probability(p: p))
        log_of_failure = p.is_a?(Float) ? NMath.log1p(-p).to_f : NMath.log1p(-p)
        bound = p.is_a?(Float) ? Math.log(least_unit) / log_of_failure : Float::INFINITY
        as_counts(NMath.log(open_unit(shape_for(shape, p))) / log_of_failure, dtype, bound)
      end

      def poisson(shape: nil, mean: 1.0, dtype: :int32)
        mean = at_least_zero(mean: mean)
        shape = shape_for(shape, mean)
        poisson_counts(mean.is_a?(NArray) ? mean.broadcast_to(shape) : DFloat.zeros(shape) + mean, dtype, mean)
      end

      # The failures before +n+ successes.
      def negative_binomial(n:, p:, shape: nil, dtype: :int32)
        p = positive(p: probability(p: p))
        n = positive(n: n)
        poisson_counts(standard_gamma(shape_for(shape, n, p), n) * ((1 - p) / p), dtype, n, p)
      end

      def binomial(n:, p:, shape: nil, dtype: :int32)
        n = whole("n", n) if n in NArray | Array
        unless (n in Integer | NArray) && everywhere?((n >= 0) & (n <= MAX_MEAN))
          raise ArgumentError, "n must be an Integer in 0..#{MAX_MEAN}, not #{n.inspect}"
        end

        p = probability(p: p)
        shape = shape_for(shape, n, p)
        return as_counts(varied_successes(shape, n, p), dtype) unless [n, p].all?(Numeric)

        rarer = [p, 1.0 - p].min
        count = n * rarer < SMALL_MEAN ? few_successes(shape, n, rarer) : many_successes(shape, n, rarer)
        as_counts(p > 0.5 ? n - count : count, dtype, n)
      end

      private

      # The draws are looked at, and so stored, only if their +bound+ is beyond the dtype.
      def as_counts(draws, dtype, bound = Float::INFINITY)
        type = integer_type(dtype)
        return type.cast(draws) if bound <= type::MAX || draws.empty?

        Cumo.synchronize(draws)
        greatest = draws.max.to_f
        return type.cast(draws) if greatest < type::MAX + 1

        raise RangeError, "a count of #{format("%.0f", greatest)} is out of range for #{type}; pass a wider dtype:"
      end

      # The block gives the ratio of a count's probability to that of the count before.
      def by_inversion(shape, term, last = LAST_TERM)
        left = uniform(shape: shape)
        (1..last).inject(DFloat.zeros(shape)) do |count, k|
          left -= term
          term *= yield k
          count + (left >= 0)
        end
      end

      # For parameters that differ from draw to draw.
      def varied_successes(shape, *parameters)
        counts = DFloat.zeros(shape)
        return counts if counts.empty?

        n, p = parameters.map { |parameter| for_each_draw(DFloat.cast(parameter), shape) }
        rarer = NMath.fmin(p, 1 - p)
        %i[few_successes many_successes].zip((n * rarer < SMALL_MEAN).where2) do |method, positions|
          next if positions.empty?

          counts[positions] = send(method, positions.size, at(n, positions), at(rarer, positions))
        end
        rare = counts.reshape(nil).clip(nil, n)
        Cumo.where(p > 0.5, n - rare, rare).reshape(counts.shape)
      end

      def few_successes(shape, n, p)
        by_inversion(shape, NMath.exp(n * NMath.log1p(-p)), n.is_a?(Integer) ? [n, LAST_TERM].min : LAST_TERM) do |k|
          p / (1 - p) * (n - k + 1) / k
        end
      end

      def poisson_counts(means, dtype, *parameters)
        return as_counts(means, dtype) if means.empty?

        means = Gradients.constant(means)
        greatest = means.max.to_f
        raise ArgumentError, "a mean of #{greatest} is above the limit of #{MAX_MEAN}" if greatest > MAX_MEAN
        return as_counts(poisson_in_rounds(means.dup), dtype) if parameters.grep(NArray).all? { |each| each.size == 1 }

        words = integers(shape: means.shape, high: 2**64, dtype: :uint64)
        as_counts(means.send(:poisson_from, words), dtype, (2 * greatest) + LONGEST_TAIL)
      end

      # For parameters that are single numbers. Programs rely on its draws for a seed. It writes over the means.
      def poisson_in_rounds(means)
        small, large = (means < SMALL_MEAN).where2
        few, many = [small, large].map { |positions| means[positions].dup }
        means[small] = by_inversion(few.size, NMath.exp(-few)) { |k| few / k }
        means[large] = by_rejection(many.size) { |open| poisson_candidates(many[open].dup) }
        means
      end

      # Hörmann, "The transformed rejection method for generating Poisson random variables" (1993).
      def poisson_candidates(mean)
        b = 0.931 + (2.53 * NMath.sqrt(mean))
        k, height = under_hat(mean.size, -0.059 + (0.02483 * b), b, mean + 0.43)
        bound = (k * NMath.log(mean)) - mean - NMath.lgamma(k + 1)
        [k, (k >= 0) & (NMath.log(height * (1.1239 + (1.1328 / (b - 3.4)))) <= bound)]
      end

      # Hörmann, "The generation of binomial random variates" (1993).
      def many_successes(shape, trials, chances)
        by_rejection(shape) do |open|
          n, p = [trials, chances].map { |parameter| at(parameter, open) }
          spread = NMath.sqrt(n * p * (1 - p))
          b = 1.15 + (2.53 * spread)
          k, height = under_hat(open.size, -0.0873 + (0.0248 * b) + (0.01 * p), b, (n * p) + 0.5)
          bound = binomial_weight(k, n, p) - binomial_weight(DFloat.cast(((n + 1) * p).floor), n, p)
          [k, k.eq(k.clip(0, n)) & (NMath.log(height * (2.83 + (5.1 / b)) * spread) <= bound)]
        end
      end

      # The logarithm of a probability, but for a constant.
      def binomial_weight(k, n, p) = (k * NMath.log(p / (1 - p))) - NMath.lgamma(k + 1) - NMath.lgamma(n - k + 1)

      # Candidates, and random heights under the hat that both of Hörmann's methods use.
      def under_hat(count, a, b, centre)
        u = open_unit(count) - 0.5
        edge = 0.5 - u.abs
        [((((2 * a / edge) + b) * u) + centre).floor, open_unit(count) / ((a / (edge * edge)) + b)]
      end
    end
  end
end
