# frozen_string_literal: true

# Makes Sidekiq's own worker process run the jobs that `queue` sends it.
module QueueShim
  class << self
    attr_accessor :worker
  end

  # Prepended to Sidekiq::CLI. A process that calls `run` is the worker; any other is left as it is.
  module CliHooks
    def run(*, **)
      return super unless ENV.key?("QUEUE_SHIM")

      Requirements.check
      QueueShim.worker = Worker.new(respond_to?(:config) ? config : Sidekiq.options)
      extend Booted
      super
    end

    # Extends the instance, so that a gem which aliases `launch` during the boot does not call it in a loop.
    module Booted
      def launch(*)
        QueueShim.worker.take_over
        super
      end
    end
  end
end
