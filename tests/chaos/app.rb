# frozen_string_literal: true

# The Sidekiq application of a chaos run. It notes the end of each attempt in ./framework-journal.
require "sidekiq"

Redis.silence_deprecations = true if defined?(Redis)

Sidekiq.configure_server { |config| config.logger.level = Logger::WARN }

# Fails until it has been noted once, if it is told to.
class ChaosJob
  include Sidekiq::Worker

  sidekiq_retry_in { 1 }

  def perform(_tenant, seconds, fails)
    sleep seconds
    fails &&= !File.exist?("failed-#{jid}")
    now = Process.clock_gettime(Process::CLOCK_MONOTONIC)
    File.write("framework-journal", "#{jid} #{now} #{fails ? "failed" : "succeeded"}\n", mode: "a")
    return unless fails

    File.write("failed-#{jid}", "")
    raise "told to fail"
  end
end
