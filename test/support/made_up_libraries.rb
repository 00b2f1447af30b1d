# frozen_string_literal: true

require "fileutils"
require "tmpdir"

# Builds stand-ins for CUDA's libraries in a directory that lasts for one test.
module MadeUpLibraries
  DRIVER_SOURCE = File.expand_path("../../ext/cumo-cuda/src/runtime/sys.rs", __dir__)
  DRIVER_FUNCTIONS = File.read(DRIVER_SOURCE).scan(/^ +fn (cu\w+)/).flatten.freeze

  def setup
    unless RUBY_PLATFORM.match?(/linux(-gnu)?\z/) && system("cc -v 2>/dev/null")
      skip "needs glibc's loader and a C compiler"
    end
    skip "#{CumoTest::SANITIZER} loads the driver itself" if CumoTest::SANITIZER
    @root = Dir.mktmpdir
  end

  def teardown = @root && FileUtils.rm_rf(@root)

  def library(path, source)
    FileUtils.mkdir_p(File.dirname(file = File.join(@root, path)))
    errors, status = Open3.capture2e("cc", "-shared", "-fPIC", "-xc", "-", "-o", file, stdin_data: source)

    assert_predicate status, :success?, errors
  end

  def returning(name, status) = "int #{name}(void) { return #{status}; }\n"

  # The source of a driver whose other functions just succeed.
  def whole_driver(own) = own + DRIVER_FUNCTIONS.reject { own.include?(" #{_1}(") }.map { returning(_1, 0) }.join
end
