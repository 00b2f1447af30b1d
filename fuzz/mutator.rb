# frozen_string_literal: true

module Fuzz
  # Makes inputs by damaging samples, and earlier inputs that were still read.
  class Mutator
    POOL = 200
    MAX_BYTES = 1 << 16
    NUMBERS = [0, 1, -1, 2, 33, 255, 65_535, 10**6, (2**31) - 1, 2**31, (2**32) - 1, 2**32,
               2**62, 2**63, (2**64) - 1].freeze

    attr_reader :random

    def initialize(samples, words, random)
      @samples = samples.map(&:b)
      @kept = []
      @words = words.map(&:b)
      @random = random
    end

    def next = pick([1, 1, 1, 2, 3, 8]).times.inject(any_input.dup) { |bytes, _| mutate(bytes) }.byteslice(0, MAX_BYTES)

    def keep(input) = @kept[@kept.size < POOL ? @kept.size : random.rand(POOL)] = input

    private

    def pick(list) = list.sample(random: random)

    def any_input = pick(@kept.empty? || random.rand(2) == 0 ? @samples : @kept)

    def any_tail = any_input.then { |input| input[random.rand(input.size + 1)..] }

    def mutate(bytes)
      at = random.rand(bytes.size + 1)
      length = pick([1, 1, 2, 4, 8, 64])
      word = pick(@words)
      case random.rand(8)
      when 0 then bytes[at, 1] = random.bytes(1)
      when 1 then bytes[at, length] = ""
      when 2 then bytes[at, 0] = word
      when 3 then overwrite(bytes, at, word)
      when 4 then overwrite(bytes, at, [pick(NUMBERS)].pack(pick(%w[C v V Q<])))
      when 5 then bytes[at..] = bytes[at..].sub(/\d+/) { pick(NUMBERS).to_s }
      when 6 then bytes[at, 0] = bytes[at, length] * pick([1, 2, 40, 1000])
      else bytes[at..] = any_tail
      end
      bytes
    end

    def overwrite(bytes, at, part) = bytes[at, part.size] = part
  end
end
