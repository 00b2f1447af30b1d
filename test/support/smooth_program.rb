# frozen_string_literal: true

# The text of a random function of a square matrix, made of views, writes, loops and folds. Its kinks are few.
class SmoothProgram
  SIDES = [1, 2, 3, 5, 8, 31, 33, 70].freeze
  VARIABLES = %w[a b c d].freeze

  attr_reader :side

  def initialize(seed)
    @random = Random.new(seed)
    @side = pick(SIDES)
  end

  def text
    start = ["b, c, d = NMath.cos(a * 3), NMath.sin(a.new_narray.seq), a.new_zeros + 0.1", "mask, total = c > 0.5, 0.0"]
    ["lambda do |a|", *start, *Array.new(@random.rand(2..9)) { statement }, "[a, b, c, d, total]", "end"].join("\n")
  end

  private

  def pick(choices) = choices.sample(random: @random)

  def variable = pick(VARIABLES)

  def extent = pick([side, @random.rand(1..side)])

  def element = "#{variable}[#{@random.rand(side * side)}]"

  # Lists repeat positions only where they are read, since on a GPU any of several writes may win.
  def subscript(count, is_written)
    first = @random.rand(side - count + 1)
    last = first + count - 1
    list = "(Int32.new(#{count}).seq * #{is_written ? 1 : @random.rand(1..5)} + #{@random.rand(9)}) % #{side}"
    pick(["#{first}..#{last}", "(#{last}..#{first}).step(-1)", list])
  end

  def view(rows, columns, is_written: false)
    subscripts = [rows, columns].map { |count| subscript(count, is_written) }
    "#{variable}#{pick([".transpose", ".reverse(0)", ""])}[#{subscripts.join(", ")}]"
  end

  def formula(rows, columns, depth)
    return view(rows, columns) if depth == 0

    part = ->(down = rows, across = columns) { "(#{formula(down, across, @random.rand(depth))})" }
    inner = extent
    axis = @random.rand(2)
    pick([-> { "#{part[]} * #{part[1, columns]} - #{part[rows, 1]} * #{element}" },
          -> { "NMath.#{pick(%w[sin tanh sigmoid erf atan])}#{part[]}" },
          -> { "#{part[rows, inner]}.dot#{part[inner, columns]} / #{inner}" },
          -> { "#{part[]} * #{part[rows, inner]}.#{pick(%w[mean max rms logsumexp])}(axis: 1, keepdims: true)" },
          -> { "#{part[]}.then { |y| Cumo.where(y > 0.1234, NMath.log(y) * 0.3, #{part[]}) }" },
          -> { "#{part[]}.#{pick(%w[cumsum sort softmax])}(axis: #{axis}) / #{side}" },
          -> { "NMath.sin#{part[]}.cumprod(axis: #{axis}).roll(#{@random.rand(-3..3)}, axis: #{1 - axis})" },
          -> { "#{part[columns, rows]}.reshape(#{rows}, #{columns}) + #{part[]}.mean" },
          -> { "Cumo::FFT.fft(#{part[]}, axis: #{axis}).real / #{side}" }]).call
  end

  def statement(may_loop: true)
    shape = [extent, extent]
    target = -> { view(*shape, is_written: true) }
    pick([-> { "#{variable} = (#{formula(side, side, 3)}).dup" },
          -> { "#{variable} = #{variable}.#{pick(%w[transpose view dup])}" },
          -> { "#{target[]} #{pick(%w[= += *=])} #{formula(*shape, 2)}" },
          -> { "_ = #{target[]}.inplace + (#{formula(*shape, 1)})" },
          -> { "mask = (#{formula(side, side, 1)}) > 0.4567" },
          -> { "#{variable}[mask] = #{pick(["0.3", "NMath.sin(#{variable}[mask])", element])}" },
          -> { "#{element} = #{element} * #{element}" },
          -> { "total += (#{formula(*shape, 2)}).mean" },
          -> { "#{variable}.add_at(Int32.new(#{shape[0]}).seq * 2 % #{side}, #{formula(shape[0], side, 1)})" },
          -> { pick(["GC.start(full_mark: false)", "Cumo.stop_gradient(#{variable}).to_a"]) },
          -> { may_loop ? "3.times { #{Array.new(2) { statement(may_loop: false) }.join("; ")} }" : "" }]).call
  end
end
