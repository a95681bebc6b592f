# frozen_string_literal: true

module QueueShim
  # `retry_on` and `discard_on` swallow an error, so that Sidekiq sees a success. ActiveJob's events tell the truth.
  module ActiveJobFailures
    EVENTS = %w[enqueue_retry.active_job retry_stopped.active_job discard.active_job].freeze

    class << self
      def subscribe
        return unless defined?(ActiveSupport::Notifications)

        EVENTS.each { |event| ActiveSupport::Notifications.subscribe(event) { |*, payload| note(payload) } }
      end

      def watch(job, message)
        Thread.current.thread_variable_set(:queue_active_job, [job, message]) if message.key?("wrapped")
      end

      private

      # The id tells the job from one that it runs with `perform_now`.
      def note(payload)
        job, message = Thread.current.thread_variable_get(:queue_active_job)
        wrapped = message && Array(message["args"]).first
        return unless payload[:error] && wrapped.is_a?(Hash)

        job.failure = payload[:error] if wrapped["job_id"] == payload[:job].job_id
      end
    end
  end
end
