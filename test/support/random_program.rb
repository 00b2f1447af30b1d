# frozen_string_literal: true

require "zlib"

# A seeded program of array statements: formulas, views, overlapping writes, masks and folds. Its variables share
# one shape, whose extents lie around the sizes at which tiles, packs and threads change.
class RandomProgram
  SHAPES = [[7], [1025], [4099], [70_001], [262_144], [33, 47], [67, 79], [64, 256], [3, 20_001], [9001, 3], [130, 516],
            [2, 5000], [8192, 16], [17, 6, 40], [4, 300, 9], [2, 3, 5, 64], [600], [9, 20]].freeze
  INTEGERS = %w[Int8 Int16 Int32 Int64 UInt8 UInt16 UInt32 UInt64].freeze
  FLOATS = %w[SFloat DFloat HFloat BFloat].freeze
  COMPLEXES = %w[SComplex DComplex].freeze
  STATEMENTS = %i[source formula formula formula unary condition cast view write masked_write inplace
                  fold_back fold fold_formula scan sorted selection rejoined].freeze

  attr_reader :source_code

  # A +portable+ program has no step whose rounding may differ between devices.
  def initialize(seed, portable: false, length: 14)
    @random = Random.new(seed)
    @portable = portable
    @shape = pick(SHAPES)
    @types = []
    @lines = ["NArray.srand(#{seed})", "r = []"]
    2.times { source }
    length.times { send(pick(STATEMENTS)) }
    variables = @types.each_index.map { |i| "v#{i}" }.shuffle(random: @random)
    @source_code = [*@lines, "r + [#{variables.join(", ")}]"].join("\n")
  end

  # The class, shape and bytes of each result, or its number. Every NaN counts as the same.
  def results
    Cumo.module_eval(source_code).map do |array|
      next array.inspect if array.is_a?(Numeric)

      array = Cumo.where(array.isnan, 12_345, array) if array.respond_to?(:isnan) && Cumo.synchronize(array).nil?
      [array.class, array.shape, Zlib.crc32(array.to_binary)]
    end
  end

  private

  def pick(list) = list.sample(random: @random)

  def axis = @random.rand(@shape.size)

  def define(type, code)
    @lines << "v#{@types.size} = #{code}"
    @types << type
  end

  # The name and the type of a variable, more often a recent one. One is made if none is of the given types.
  def variable(types = INTEGERS + FLOATS + COMPLEXES)
    source(pick(types)) unless @types.intersect?(types)
    suitable = @types.each_index.select { |i| types.include?(@types[i]) }
    index = pick(@random.rand < 0.6 ? suitable.last(2) : suitable)
    ["v#{index}", @types[index]]
  end

  def real_variable = variable(INTEGERS + FLOATS)

  def upcast(left, right) = Cumo.const_get(left).upcast(Cumo.const_get(right)).name.delete_prefix("Cumo::")

  def subscripts(position, subscript) = Array.new(@shape.size) { |i| i == position ? subscript : "true" }.join(", ")

  def draws(type, shape) = "#{type}.new(#{shape}).rand(#{COMPLEXES.include?(type) ? "" : "0, 100"})"

  def source(type = pick(INTEGERS + (FLOATS * 4) + COMPLEXES))
    at = axis
    longer = @shape.dup.tap { |shape| shape[at] = (2 * shape[at]) + 1 }
    define(type, pick([draws(type, @shape), "#{draws(type, @shape.reverse)}.transpose", "#{type}.new(#{@shape}).seq",
                       "#{draws(type, longer)}[#{subscripts(at, pick(["(1..).step(2)", "1..#{@shape[at]}"]))}]"]))
  end

  def formula
    left, left_type = variable
    right, right_type = @random.rand < 0.25 ? [@random.rand(1..5), left_type] : variable
    right = "#{right}[#{subscripts(axis, "0..0")}]" if right.is_a?(String) && @random.rand < 0.25
    type = upcast(left_type, right_type)
    define(type, "#{left} #{pick(FLOATS.include?(type) ? %w[+ - * /] : %w[+ - *])} #{right}")
  end

  def unary
    name, type = variable
    functions = INTEGERS.include?(type) || @portable ? [] : %w[sin tanh sqrt].map { |f| "NMath.#{f}(#{name})" }
    define(type, pick(["-#{name}", "#{name}**2", "#{name}.floor", "#{name}.dup", *functions]))
  end

  def mask = "(#{real_variable.first} #{pick(%w[< >= >])} #{pick([real_variable.first, 40])})"

  def condition
    bits = pick([mask, "(#{mask} & ~#{mask})", "#{mask}.reverse"])
    @lines << "r << #{pick([bits, "#{bits}.count_true(axis: #{axis})", "#{bits}.where"])}"
    name, type = variable
    define(type, "Cumo.where(#{bits}, #{name}, 3)")
  end

  def cast
    type = pick(INTEGERS + FLOATS + COMPLEXES)
    define(type, "#{type}.cast(#{real_variable.first})")
  end

  def view
    name, type = variable
    at = axis
    permutation = "Int32.new(#{@shape[at]}).rand(#{@shape[at]}).sort_index"
    define(type, pick(["#{name}.reverse(#{at})", "#{name}[#{subscripts(at, permutation)}]"]))
  end

  def write
    target, type = variable
    value, = variable(COMPLEXES.include?(type) ? [type] : INTEGERS + FLOATS)
    at = axis
    to, from = pick([%w[1.. 0..-2], %w[0..-2 1..], %w[0 -1], %w[true true]]).map { |part| subscripts(at, part) }
    # One element is a Ruby number, which the target would refuse if it were out of range.
    @lines << "#{target}[#{to}] = #{pick(["NArray.cast(#{value}[#{from}])", "NArray.cast(#{target}[#{from}] * 2)", 7])}"
  end

  def masked_write
    target, = variable
    @lines << "m = #{mask}" << "#{target}[m] = #{pick([1, "#{target}[m].dup.then { |x| x.empty? ? x : x.reverse }"])}"
  end

  def inplace
    target, type = variable
    @lines << "_ = #{target}.inplace #{pick(%w[+ - *])} #{variable([type]).first}"
  end

  def fold_name(type)
    orders = COMPLEXES.include?(type) ? [] : %w[min max]
    sums = INTEGERS.include?(type) || !@portable ? %w[sum] : []
    pick(orders + sums + (@portable ? [] : %w[mean var rms]))
  end

  def fold_back
    name, type = variable(FLOATS)
    define(type, "#{name} - #{name}.#{fold_name(type)}(axis: #{pick([axis, -1])}, keepdims: true) * 0.5")
  end

  def fold
    name, type = @portable ? real_variable : variable
    method = COMPLEXES.include?(type) ? fold_name(type) : pick([fold_name(type), "argmax", "min_index", "ptp"])
    @lines << "r << #{name}.#{method}(axis: #{[axis, axis].uniq})"
  end

  def fold_formula
    (name, type), (other,) = Array.new(2) { real_variable }
    at = axis
    folded = "#{name}.#{pick([fold_name(type), "argmax"])}(axis: #{at}, keepdims: true)"
    operand = "#{other}[#{subscripts(at, "0..0")}]"
    @lines << "r << #{pick(["(#{folded} * 3) + #{operand}", "(#{folded} > #{operand})", "#{folded}.reverse - 1"])}"
  end

  def scan
    name, type = @portable ? variable(INTEGERS) : variable
    define(type.sub(/Int\d+/, "Int64"), "#{name}.cumsum(#{pick(["", "axis: #{axis}"])})")
  end

  def sorted
    name, = real_variable
    @lines << "r << #{name}.#{pick(%w[sort sort_index])}(#{pick(["", "axis: #{axis}"])})"
  end

  def rejoined
    (left, type), (right,) = Array.new(2) { real_variable }
    at = axis
    cut = @random.rand(1...@shape[at])
    back, front = ["#{cut}..", "0...#{cut}"].map { |part| subscripts(at, part) }
    define(type, "#{left}[#{back}].concatenate(#{type}.cast(#{right}[#{front}]), axis: #{at})")
  end

  def selection
    @lines << "r << #{variable.first}[#{mask}].dup"
  end
end
