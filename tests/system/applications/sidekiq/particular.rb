# frozen_string_literal: true

# The application with what only the tests of Sidekiq need. It notes what happens in ./events.
require_relative "app"

def event(name, value = nil) = File.write("events", "#{JSON.generate([name, value])}\n", mode: "a")

# Holds a lock around each job, as gems for unique jobs do. The message's `unlock_at` is a gate for its release.
class Lock
  include Script

  def call(_job, message, _queue)
    event("enqueued_at", message["enqueued_at"])
    yield
  ensure
    wait_at(message["unlock_at"]) if message.key?("unlock_at")
    event("unlocked", message["jid"])
  end
end

# Shows that the poller has had its turn.
module Polls
  def enqueue = super.tap { event("polled") }
end

# The heartbeat is what reads the Web UI's signals, every five or ten seconds.
module QuickBeats
  def sleep(_seconds) = super(0.1).tap { event("beat") }
end

Sidekiq.configure_server do |config|
  config.redis = { size: 1 }
  config.server_middleware { |chain| chain.add Lock }
  config.error_handlers << ->(error, _context, _config = nil) { event("error", error.class.name) }
  config.death_handlers << ->(message, _error) { event("death", message["jid"]) }
  config.on(:shutdown) { event("shutdown") }
  Sidekiq::Scheduled::Poller.prepend(Polls)
  Sidekiq::Launcher.prepend(QuickBeats)
end

# Calls the method that its first argument names.
class OddJob
  include Sidekiq::Worker
  include Script

  def perform(deed, *arguments) = send(deed, *arguments)

  def with_connection(script) = Sidekiq.redis { obey(script, jid) }

  def show_bytes(text) = event("bytes", text.unpack1("H*"))

  def raise_bytes = raise("caf\xC3\xA9 \xFF".b)

  def kill_thread = Thread.exit

  def outlast_errors
    obey({ "gate" => "never" }, jid)
  rescue StandardError
    retry
  end

  def show_children
    pipes = [3, 4].map { |descriptor| File.readlink("/proc/self/fd/#{descriptor}") }
    Process.wait(fork { event("forked", pipes & Dir["/proc/self/fd/[34]"].map { |link| File.readlink(link) }) })
    event("spawned", pipes & `ls -l /proc/self/fd`.split)
    event("environment", `env`)
  end

  def show_bundler = event("original", Bundler.with_original_env { `env` })
end

if defined?(Sidekiq::IterableJob)
  # Obeys a script for each element.
  class StepsJob
    include Sidekiq::IterableJob
    include Script

    def build_enumerator(scripts, cursor:) = array_enumerator(scripts, cursor:)

    def each_iteration(script, _scripts)
      obey(script, jid)
      sleep 0.01 while script["until_interrupted"] && !interrupted?
    end
  end
end
