# frozen_string_literal: true

require "test_helper"

class NumoTest < CumoTest
  # As much of Numo's interface as `cast` uses, in a module of Numo's name.
  STAND_IN = <<~RUBY
    module Numo
      class NArray; end
      class Int16 < NArray
        def shape = [1, 2]
        def ndim = 2
        def to_a = [[3, 4]]
        def initialize(*shape) = @made = [shape]
        def store_binary(bytes) = @made << bytes.unpack("s*")
        attr_reader :made
        def to_binary = [3, 4].pack("s*")
      end
    end
  RUBY

  def test_numo_names_the_same_classes_in_compatible_mode
    output = run_ruby(<<~RUBY, feature: "cumo/numo")
      p [require("numo/narray"), require("numo/narray/alt")]
      module Numo; class DFloat; def twice = self * 2; end; Extra = 1; end
      p [Numo.equal?(Cumo), Numo::DFloat.equal?(Cumo::DFloat), Cumo.const_defined?(:Extra),
        Cumo::DFloat[1, 2].twice.sum]
    RUBY

    assert_equal "[false, false]\n[false, true, false, 6.0]\n", output
  end

  def test_marshal_data_of_numo_loads
    dump = "\x04\bU:\x10Numo::Int16[\ti\x06[\x06i\ai\x00\"\t\x03\x00\x04\x00".b

    assert_equal "[Numo::Int16, [3, 4]]\n",
                 run_ruby("a = Marshal.load(#{dump.dump}.b); p [a.class, a.to_a]", feature: "cumo/numo")
  end

  def test_classes_and_dumps_carry_numos_names_even_if_cumo_came_first
    output = run_ruby(<<~RUBY)
      earlier = Marshal.dump(Cumo::DFloat[1])
      require "cumo/numo"
      p [Numo::Float32, Numo::NMath, Numo::DFloat::Math, Numo::Struct.new("Pair") { int8 :x }, Cumo::FFT]
      p((Numo::Int8[1, 2] + Numo::Int8[1, 2, 3] rescue $!.class), Marshal.load(earlier).to_a)
      p Marshal.dump(Numo::RObject[1]), [Numo::NArray::VERSION, Cumo::VERSION], [Numo == Cumo, Cumo == Numo, Numo == Math]
      p "\#{Cumo}::SFloat" == Cumo::SFloat.name
    RUBY

    assert_equal ["[Numo::SFloat, Numo::NMath, Numo::DFloat::Math, Numo::Struct::Pair, Cumo::FFT]",
                  "Numo::NArray::ShapeError", "[1.0]",
                  "\x04\bU:\x12Numo::RObject[\ti\x06[\x06i\x06i\x00[\x06i\x06".b.inspect,
                  ["0.11.2", Cumo::VERSION].inspect, "[true, true, false]", "true"], output.lines(chomp: true)
  end

  def test_the_companion_gems_are_served_once_they_are_required
    output = run_ruby(<<~RUBY, feature: "cumo/numo")
      p %i[Linalg Pocketfft Random].any? { |name| Numo.const_defined?(name, false) }
      %w[linalg/autoloader linalg pocketfft random].each { |name| require "numo/\#{name}" }
      p Numo::Linalg::VERSION >= "0.1.4", Numo::Linalg.solve(Numo::DFloat.zeros(1, 1), Numo::DFloat[3]).to_a
      p Numo::Linalg.dot(Numo::Int32[1, 2], Numo::Int32[3, 4]), Numo::Linalg::LapackError < StandardError
      p Numo::Pocketfft.irfft(Numo::Pocketfft.rfft(Numo::SFloat[1, 2])).then { |a| [a.class, a.to_a] }
      p Numo::Random::Generator.new(seed: 1).then { |g| [g.algorithm, g.poisson(shape: 2, dtype: :int8).class] }
    RUBY

    assert_equal ["false", "true", "[0.0]", "11.0", "true", "[Numo::DFloat, [1.0, 2.0]]", '["pcg64", Numo::Int8]'],
                 output.lines(chomp: true)
  end

  def test_it_refuses_to_stand_in_for_a_numo_that_is_loaded
    _, errors, status = capture_ruby("-e", "#{STAND_IN}; require 'cumo/numo'")

    refute_predicate status, :success?
    assert_includes errors, "Numo::NArray is already loaded"
  end

  def test_from_numo_and_to_numo_copy_the_bytes
    output = run_ruby(<<~RUBY)
      #{STAND_IN}
      ours = Cumo::NArray.from_numo(Numo::Int16.new)
      p [ours.class, ours.to_a], Cumo::NArray.to_numo(ours.transpose * 2).made
      p((Cumo::NArray.from_numo([1]) rescue $!.class), (Cumo::NArray.to_numo(Cumo::BFloat[1]) rescue $!.class))
    RUBY

    assert_equal "[Cumo::Int16, [[3, 4]]]\n[[2, 1], [6, 8]]\nTypeError\nTypeError\n", output
  end

  def test_side_by_side_cast_takes_numos_arrays
    output = run_ruby(<<~RUBY)
      #{STAND_IN}
      arrays = [Cumo::NArray, Cumo::DFloat, Cumo::RObject].map { |type| type.cast(Numo::Int16.new) }
      p arrays.map { |a| [a.class, a.to_a] }
    RUBY

    assert_equal "[[Cumo::Int16, [[3, 4]]], [Cumo::DFloat, [[3.0, 4.0]]], [Cumo::RObject, [[3, 4]]]]\n", output
  end
end
