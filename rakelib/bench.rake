# frozen_string_literal: true

desc "Time the workloads against the peers that are installed (WORKLOADS='add sum' picks some)"
task bench: :compile do
  ruby "bench/run.rb", *ENV.fetch("WORKLOADS", "").split
end
