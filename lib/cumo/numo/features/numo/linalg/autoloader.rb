# frozen_string_literal: true

# There is no LAPACK to find.
require_relative "../linalg"
