# frozen_string_literal: true

# Each Ruby version has a build of its own, so that several Rubies can share one checkout.
series = RUBY_VERSION[/\A\d+\.\d+/]
feature = "cumo/#{series}/cumo"

unless $LOAD_PATH.resolve_feature_path(feature)
  raise LoadError, "cumo-rs has no extension built for Ruby #{series} (#{feature} is not on the load path). " \
                   "In a checkout, run `bin/setup` or `rake compile`; for an installed gem, `gem pristine cumo-rs`."
end

require feature
