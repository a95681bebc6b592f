# frozen_string_literal: true

require "json"
require "securerandom"
require "sidekiq"

Redis.silence_deprecations = true if defined?(Redis.silence_deprecations)

# Tells a job what only middleware sees.
class Context
  def call(_job, message, queue)
    Thread.current[:context] = { attempt: message.fetch("retry_count", -1) + 2, queue: }
    yield
  end
end

# Sidekiq adds up to ten random seconds to a retry, and five to its first poll.
module NoJitter
  def rand(*) = 0
end

Sidekiq.configure_server do |config|
  (config.respond_to?(:[]=) ? config : config.options)[:poll_interval_average] = 0.5
  config.server_middleware { |chain| chain.add Context }
  [Sidekiq::JobRetry, Sidekiq::Scheduled::Poller].each { |owner| owner.prepend(NoJitter) }
end

# Obeys a script, and notes its start and end in ./journal.
module Script
  def obey(script, id)
    run = SecureRandom.hex(8)
    note(run:, started: now, tag: script["tag"], id:, **context)
    wait_at(script["gate"]) if script.key?("gate")
    sleep script.fetch("sleep", 0)
    note(run:, ended: now)
    raise "told to fail" if script["fail"]
  end

  def wait_at(gate)
    sleep 0.01 until File.exist?("gates/#{gate}")
  end

  def context = { pid: Process.pid, handler: self.class.name, **Thread.current[:context] }

  def note(entry) = File.write("journal", "#{JSON.generate(entry)}\n", mode: "a")

  def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)
end

# The job of the tests that all frameworks share.
class ScriptJob
  include Sidekiq::Worker
  include Script

  sidekiq_options retry: 1
  sidekiq_retry_in { 1 }

  def perform(_tenant, script) = obey(script, jid)
end
