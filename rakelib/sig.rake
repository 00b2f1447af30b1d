# frozen_string_literal: true

require "open3"
require_relative "checkout"

desc "Render the signatures that follow from the tables, into sig/generated"
task :sig do
  command = Checkout.cargo("run", "--quiet", "--release", "-p", "cumo-codegen", "sig/templates/dtypes.rbs.erb")
  text, status = Open3.capture2(*command)
  abort "the signatures could not be rendered" unless status.success?

  FileUtils.mkdir_p "sig/generated"
  File.write("sig/generated/dtypes.rbs", text)
end
