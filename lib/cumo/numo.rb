# frozen_string_literal: true

# Lets a program written for Numo run on Cumo: `ruby -rcumo/numo program.rb`.

if defined?(Numo::NArray) && !(defined?(Cumo::NArray) && Numo::NArray.equal?(Cumo::NArray))
  raise LoadError, "cumo/numo can't stand in for Numo, because Numo::NArray is already loaded. " \
                   "Require cumo/numo before anything that requires numo/narray, " \
                   "or require cumo/narray to use the two side by side."
end

require "cumo/narray"

# A module of its own, so that what gems add to it stays out of Cumo. The classes are the same objects, since gems
# compare classes and reopen them.
module Numo
  %i[NArray NMath Bit Int8 Int16 Int32 Int64 UInt8 UInt16 UInt32 UInt64 SFloat DFloat SComplex DComplex
     Float32 Float64 Complex32 Complex64 RObject Struct].each { |name| const_set(name, Cumo.const_get(name, false)) }

  # Gems read a class's name, and Numo itself must be able to load a dump.
  adopt = lambda do |outer, earlier_name|
    outer.constants(false).each do |name|
      inner = outer.const_get(name, false)
      next unless inner.is_a?(Module) && inner.name == "#{earlier_name}::#{name}"

      Cumo.send(:rename, inner, outer, name.to_s)
      adopt.call(inner, "#{earlier_name}::#{name}")
    end
  end
  adopt.call(self, "Cumo")

  class NArray
    # That of numo-narray-alt, whose interface this is.
    remove_const :VERSION
    VERSION = "0.11.2"
  end

  # Libraries that serve both ask which of the two an array belongs to, and here it belongs to either.
  def self.==(other) = Cumo.equal?(other) || super

  def Cumo.==(other) = Numo.equal?(other) || super

  # They also spell a class's name as "#{library}::SFloat".
  def Cumo.to_s = Numo.to_s
end

# Numo has no other mode, whatever CUMO_COMPATIBLE_MODE says.
Cumo.enable_compatible_mode

# Marked as loaded, not put on the load path, where Bundler could put the real gem ahead of them.
$LOADED_FEATURES.push("numo/narray.rb", "numo/narray/alt.rb", "numo/narray/extra.rb")

# Numo's headers, and its companion gems, which define nothing until they are required.
$LOAD_PATH.unshift(File.expand_path("numo/features", __dir__))

require_relative "numo/headers" if defined?(MakeMakefile)
