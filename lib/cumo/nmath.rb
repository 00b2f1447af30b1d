# frozen_string_literal: true

module Cumo
  # Elementwise mathematics. The functions come from the extension, and run in the class in which their arguments meet.
  module NMath
    # The module that serves each class. Integers are computed as DFloat.
    DISPATCH = {
      Integer => DFloat::Math, Float => DFloat::Math, Complex => DComplex::Math, RObject => DFloat::Math,
      **(NArray.subclasses - [Bit, RObject, Struct]).to_h do |type|
        [type, type.const_defined?(:Math, false) ? type::Math : DFloat::Math]
      end
    }.freeze
  end
end
