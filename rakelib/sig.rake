# frozen_string_literal: true

require "open3"
require_relative "checkout"

desc "Render the signatures that follow from the tables, into sig/generated"
task :sig do
  render_tables "sig/templates/dtypes.rbs.erb", "sig/generated/dtypes.rbs"
end

desc "Render the method reference from the tables, into docs/reference.md"
task :reference do
  render_tables "docs/reference.md.erb", "docs/reference.md"
end

def render_tables(template, target)
  text, status = Open3.capture2(*Checkout.cargo("run", "--quiet", "--release", "-p", "cumo-codegen", template))
  abort "#{template} could not be rendered" unless status.success?

  FileUtils.mkdir_p File.dirname(target)
  File.write(target, text)
end
