#!/usr/bin/env ruby
# frozen_string_literal: true

# Draws docs/speed.svg from the speed-ups in the tables of docs/performance.md.
#
#   ruby bench/chart.rb

$LOAD_PATH.unshift(File.expand_path("../lib", __dir__))

require "cumo/narray"
require_relative "workloads"

DOCS = File.expand_path("../docs", __dir__)
NAMES = Bench::WORKLOADS.reject { |each| each.kind == :toolbox }.map(&:name)
PANELS = { "H100" => "H100, against the faster of CuPy and PyTorch", "CPU" => "CPU, against NumPy" }.freeze
TICKS = [0.5, 1, 2, 4, 8, 16, 32].freeze
TOP = 48
ROW = 15
BOTTOM = TOP + (ROW * NAMES.size)

def speed_ups(section)
  text = File.read("#{DOCS}/performance.md", encoding: "UTF-8")[/^## #{section}\n.*?(?=^## |\z)/m]
  NAMES.map { |name| Float(text[/^\| #{name} \|.* ([\d.]+)× \|/, 1]) }
end

def text(x, y, words, anchor) = %(<text x="#{x}" y="#{y}" text-anchor="#{anchor}">#{words}</text>)

def panel(section, left)
  place = ->(ratio) { (left + (48 * Math.log2(ratio / TICKS.first))).round(1) }
  grid = TICKS.flat_map do |tick|
    [%(<path d="M#{place[tick]} #{TOP - 4}V#{BOTTOM}" stroke="#{tick == 1 ? "#333" : "#ddd"}"/>),
     text(place[tick], TOP - 8, "#{tick}×", "middle")]
  end
  bars = speed_ups(section).each_with_index.map do |ratio, row|
    colour = ratio < 1 ? "#d55e00" : "#0072b2"
    %(<path d="M#{place[1]} #{TOP + (ROW * row) + 7}H#{place[ratio]}" stroke="#{colour}" stroke-width="10"/>)
  end
  [text(left, 18, PANELS[section], "start"), *grid, *bars]
end

File.write("#{DOCS}/speed.svg", <<~SVG)
  <svg xmlns="http://www.w3.org/2000/svg" width="820" height="#{BOTTOM + 10}" font-family="sans-serif" font-size="12">
  <rect width="100%" height="100%" fill="white"/>
  #{NAMES.each_with_index.map { |name, row| text(120, TOP + (ROW * row) + 11, name, "end") }.join("\n")}
  #{[*panel("H100", 130), *panel("CPU", 470)].join("\n")}
  </svg>
SVG
