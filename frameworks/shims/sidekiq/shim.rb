# frozen_string_literal: true

# RUBYOPT loads this into every Ruby that the handler's command starts. It waits for Sidekiq's command line to be
# defined, and requires no library, since that would activate a gem before Bundler has chosen its version.
#
# The shim keeps to the syntax of Ruby 2.7.
require_relative "active_job_failures"
require_relative "capsules"
require_relative "cli_hooks"
require_relative "ending"
require_relative "inbox"
require_relative "injection"
require_relative "job"
require_relative "pipes"
require_relative "process_hooks"
require_relative "processor_hooks"
require_relative "requirements"
require_relative "settings"
require_relative "worker"

if defined?(Sidekiq::CLI)
  Sidekiq::CLI.prepend(QueueShim::CliHooks)
else
  name = Module.instance_method(:name) # a class may have its own `name`
  TracePoint.trace(:class) do |trace|
    next unless name.bind_call(trace.self) == "Sidekiq::CLI"

    trace.self.prepend(QueueShim::CliHooks)
    trace.disable
  end
end
