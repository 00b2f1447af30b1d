# frozen_string_literal: true

# Runs each test of the suite that has no file in DIRECTORY yet, so that several processes can share the suite.
# The file is empty while the test runs, and then holds its outcome.
#
#   ruby -Itest test/long/share.rb DIRECTORY [PATTERN]

directory, pattern = ARGV.slice!(0..)
Dir[File.expand_path("../*_test.rb", __dir__)].each { |file| require file }
$stdout.sync = true

def claim(path)
  File.open(path, File::WRONLY | File::CREAT | File::EXCL)
rescue Errno::EEXIST
  nil
end

# Taking the classes away leaves nothing for minitest's own run.
Minitest::Runnable.runnables.slice!(0..).each do |suite|
  suite.public_instance_methods.grep(/\Atest_/).sort.each do |name|
    title = "#{suite}##{name}"
    next unless title.match?(pattern || "") && (file = claim(File.join(directory, title.tr("/", "_"))))

    puts title
    result = suite.new(name).run
    file.puts "#{result.result_code} #{result.time.round(1)} s", result.failures.map(&:message)
    file.close
  end
end
