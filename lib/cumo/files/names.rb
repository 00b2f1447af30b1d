# frozen_string_literal: true

module Cumo
  module Files
    # The names of the arrays in a file, and of the columns in a table.
    module Names
      SHOWN = 20

      module_function

      # The part of a Hash that +only+ names, or all of it.
      def choose(named, only)
        absent = only&.find { |name| !named.key?(name) }
        raise KeyError, "there is no array named #{absent.inspect}; there are #{list(named.keys)}" if absent

        only ? named.slice(*only) : named
      end

      def list(names) = "#{names.first(SHOWN).map { |name| quote(name) }.join(", ")}#{", ..." if names.size > SHOWN}"

      # A file's own text, short and harmless enough for a message.
      def quote(text) = (text.size > 60 ? "#{text[0, 60]}..." : text).inspect
    end
  end
end
