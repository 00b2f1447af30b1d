# frozen_string_literal: true

require "zlib"

# A seeded loop over a few arrays of one shape and dtype, with views, rolls, gathers, region and masked writes,
# temporaries that are kept or dropped, late reads, and collections at random points.
class RandomLoop
  SHAPES = [[4200], [9001], [40, 64], [72, 64], [65, 67], [3, 1500], [1100, 4], [130, 130], [15, 16, 20],
            [5, 70, 12]].freeze
  TYPES = %w[DFloat DFloat SFloat BFloat Int32 UInt8 Int64 DComplex].freeze
  STATEMENTS = %i[assign assign assign region_write region_write region_update edge_write element_write masked_fill
                  masked_update inplace scatter swap keep keep_temporary write_after_read probe siblings
                  late_read collect].freeze
  EXPRESSIONS = %i[binary binary binary scaled rolled reversed gathered folded_back short_sum line_broadcast
                   chosen reshaped scanned padded joined].freeze
  NAMES = %w[a b c].freeze

  attr_reader :source_code

  # A +portable+ loop has no step whose rounding may differ between devices.
  def initialize(seed, portable: false)
    @random = Random.new(seed)
    @shape = pick(SHAPES)
    @type = pick(portable ? %w[Int32 UInt8 Int64] : TYPES)
    starts = NAMES.map { |name| "#{name} = #{start}" }
    body = Array.new(@random.rand(2..9)) { send(pick(STATEMENTS)) }
    @source_code = [*starts, "kept = []", "#{pick([3, 6, 12, 40, 90])}.times do |step|", *body, "end",
                    "[*kept#{pick(["", ".reverse"])}, a, b, c]"].join("\n")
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

  def name = pick(NAMES)

  def axis = @random.rand(@shape.size)

  def size = @shape.inject(:*)

  def inexact? = !@type.include?("Int")

  def start
    return "#{@type}.zeros(#{@shape})" if @random.rand(6) == 0

    "#{@type}.cast((Int64.new(#{@shape}).seq * #{@random.rand(3..9999)}) % 101)#{" / 101" if inexact?}"
  end

  def on_axis(chosen, subscript) = @shape.each_index.map { |each| each == chosen ? subscript : "true" }.join(", ")

  # Two or more regions of one shape.
  def regions(count)
    lens = @shape.map { |extent| pick([extent, extent - 1, extent - 2, extent - 2, (extent / 2) + 1, 1]) }
    Array.new(count) do
      firsts = @shape.zip(lens).map { |extent, len| @random.rand(0..extent - len) }
      firsts.zip(lens).map { |first, len| "#{first}...#{first + len}" }.join(", ")
    end
  end

  def positions(extent) = "(Int32.new(#{extent}).seq * #{@random.rand(1..50)} + step) % #{extent}"

  def mask = "(#{name}#{".real" if @type == "DComplex"} > #{inexact? ? @random.rand.round(2) : @random.rand(90)})"

  def expression(depth = @random.rand(1..3)) = depth == 0 ? name : send(pick(EXPRESSIONS), depth - 1)

  def mix(left, right)
    inexact? ? "((#{left} #{pick(%w[+ -])} #{right}) * 0.5)" : "(#{left} #{pick(%w[+ - * ^])} #{right})"
  end

  def binary(depth) = mix(expression(depth), expression(depth))

  def scaled(depth) = mix(expression(depth), "step")

  def rolled(depth) = "#{expression(depth)}.roll(#{@shape.map { @random.rand(-2..2) }}, axis: #{[*0...@shape.size]})"

  def reversed(depth) = mix(name, "#{expression(depth)}.reverse(#{axis})")

  def gathered(depth) = axis.then { |chosen| "#{expression(depth)}[#{on_axis(chosen, positions(@shape[chosen]))}].dup" }

  def folded_back(depth)
    fold = inexact? ? "mean" : pick(%w[sum max])
    mix(name, "#{@type}.cast(#{expression(depth)}.#{fold}(axis: #{axis}, keepdims: true))")
  end

  def short_sum(depth)
    weights = "#{@type}.new(3).seq#{" / 3" if inexact?}"
    return "#{@type}.cast((#{expression(depth)}[false, :new] * (#{weights})).sum(axis: -1))" if @random.rand(2) == 0

    "#{@type}.cast((#{expression(depth)}[:new, false] * (#{weights}).reshape(#{[3, *[1] * @shape.size]})).sum(axis: 0))"
  end

  def line_broadcast(depth) = mix(name, "#{expression(depth)}[#{on_axis(axis, "1..1")}]")

  def chosen(depth) = "Cumo.where(#{mask}, #{expression(depth)}, #{name})"

  def reshaped(depth) = "(#{expression(depth)}.reshape(#{@shape.reverse}) + 1).reshape(#{@shape})"

  def padded(depth)
    options = pick(["", ", constant_values: 3", ", mode: :wrap", ", mode: :edge"])
    corners = @shape.map { |extent| @random.rand(3).then { |first| "#{first}...#{first + extent}" } }
    mix(name, "#{expression(depth)}.pad(1#{options})[#{corners.join(", ")}]")
  end

  def joined(depth)
    chosen = axis
    cuts = [0, *(1...@shape[chosen]).to_a.sample(@random.rand(1..2), random: @random).sort, @shape[chosen]]
    parts = cuts.each_cons(2).map { |ends| "(#{expression(depth)} + 1)[#{on_axis(chosen, ends.join("..."))}]" }
    "#{@type}.concatenate([#{parts.reverse.join(", ")}], axis: #{chosen})"
  end

  def scanned(depth)
    "(#{@type}.cast(#{expression(depth)}.cumsum(axis: #{axis}))#{" / #{@shape.max}" if inexact?})"
  end

  def assign = "#{name} = #{expression}"

  def region_write
    target, *sources = regions(3)
    "#{name}[#{target}] = #{mix(*sources.map { |source| "#{expression(@random.rand(2))}[#{source}]" })}"
  end

  def region_update
    target, source = regions(2)
    own = name
    "#{own}[#{target}] = #{mix("#{own}[#{target}]", "#{name}[#{source}]")}"
  end

  def edge_write
    chosen = axis
    "#{name}[#{on_axis(chosen, pick([0, -1]))}] = #{pick(["step", "#{name}[#{on_axis(chosen, 1)}]"])}"
  end

  def element_write
    "#{pick([1, 1, 20])}.times { |i| #{name}[(i + step * 7) % #{size}] = #{pick(["i", "#{name}[i]"])} }"
  end

  def masked_fill = "#{name}[#{mask}] = #{inexact? ? 0.25 : 7}"

  def masked_update
    own = name
    ["m = #{mask}", "picked = #{mix("#{pick([own, name])}[m]", "#{name}[m]")}",
     pick(["", "", "kept << picked", "_ = m.inplace ^ 1; m = ~m", edge_write]), "#{own}[m] = picked"].join("\n")
  end

  def inplace = "_ = #{name}.inplace #{inexact? ? "* 0.5 -" : "+"} #{expression(1)}"

  def scatter
    chosen = axis
    "#{name}[#{on_axis(chosen, [@shape[chosen] - 1, 0].inspect)}] = #{name}[#{on_axis(chosen, "0..1")}]"
  end

  def swap = NAMES.sample(2, random: @random).then { |pair| "#{pair.join(", ")} = #{pair.reverse.join(", ")}" }

  def sometimes = pick(["", " if step % 5 == 4", " if step == #{@random.rand(12)}"])

  def keep = "kept << #{name}#{pick(["", ".dup"])}#{sometimes}"

  def keep_temporary = "t = #{expression(1)}\n#{name} = #{mix("t", name)}\nkept << t#{sometimes}"

  def write_after_read
    own = name
    ["t = #{mix(own, "step")}", "#{own}[#{on_axis(axis, "1..")}] += 1", "#{name} = #{mix("t", own)}",
     "kept << t.sum"].join("\n")
  end

  def probe = "kept << #{name}#{pick([".sum", "[step]", "[#{on_axis(axis, 1)}].dup"])}#{sometimes}"

  def siblings
    own = name
    chosen = axis
    folds = @type == "DComplex" ? %w[sum mean] : %w[min sum max]
    folds.map { |fold| "kept << #{own}.#{fold}(axis: #{chosen})" }.join("\n")
  end

  def late_read = "kept << kept[step / 2] + 1 if step % 4 == 3 && kept[step / 2]"

  def collect = "GC.start(full_mark: #{@random.rand(2) == 0}) if step % #{pick([7, 29])} == #{@random.rand(5)}"
end
