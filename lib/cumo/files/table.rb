# frozen_string_literal: true

module Cumo
  module Files
    # The matrix of a file's columns of numbers, their names, and the cells of each column of text by its name.
    class Table
      attr_reader :matrix, :names, :text

      def initialize(matrix, names, text)
        @matrix = matrix
        @names = names
        @text = text
      end

      def to_a = [matrix, names, text]
    end
  end
end
