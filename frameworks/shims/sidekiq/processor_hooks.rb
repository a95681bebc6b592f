# frozen_string_literal: true

module QueueShim
  # Prepended to Sidekiq::Processor. Its fetcher is never asked for work, and `Processor#job` stays nil, so that no
  # fetcher, whatever its class, can push one of our jobs back to Redis at a shutdown.
  module ProcessorHooks
    # Long enough for the main thread to run the handler of a TERM that has arrived.
    SIGNAL_DELAY = 0.002

    private

    def process_one
      inbox = QueueShim.worker.inbox
      @queue_job = inbox.take(@queue_capsule ||= Capsules.name_of(self))
      return unless @queue_job

      @done ? inbox.give_back(@queue_job) : process_queue_job(@queue_job)
    end

    # Sidekiq raises each failure again, handled or not, and replaces the thread.
    def process_queue_job(job)
      @queue_dispatched = false
      process(job)
      note_unparsed(job) unless @queue_dispatched
    rescue Exception => e # rubocop:disable Lint/RescueException
      raise
    ensure
      QueueShim.worker.finish(job, e)
    end

    # Sidekiq has put the message in its dead set, and kept the parser's error to itself.
    def note_unparsed(job)
      Sidekiq.load_json(job.job)
    rescue StandardError => e
      job.failure = e
    end

    def dispatch(message, *)
      @queue_dispatched = true
      unless message.is_a?(Hash) && message["class"].is_a?(String)
        return @queue_job.refusal = "not a Sidekiq job: it names no class"
      end

      stamp_enqueued_at(message)
      ActiveJobFailures.watch(@queue_job, message)
      super
    rescue Sidekiq::JobRetry::Handled => e
      @queue_job.failure = e.cause || e unless continues_as_new_job?(e.cause)
      raise
    end

    # Sidekiq's poller does this for a scheduled job or a retry, and middleware computes latency from it.
    def stamp_enqueued_at(message)
      return if message.key?("enqueued_at") && !message.key?("retry_count")

      unit = Sidekiq::VERSION.to_i >= 8 ? :millisecond : :float_second
      message["enqueued_at"] = Process.clock_gettime(Process::CLOCK_REALTIME, unit)
    end

    def continues_as_new_job?(exception)
      defined?(Sidekiq::Job::Interrupted) && exception.is_a?(Sidekiq::Job::Interrupted)
    end

    def execute_job(*)
      @queue_job.stoppable { super }
    rescue Sidekiq::JobRetry::Handled
      raise
    rescue Exception => e # rubocop:disable Lint/RescueException
      raise cause_of_end(@queue_job) || e
    end

    # A TERM also reaches the job's children, and makes an iterable job ask to be pushed again. Neither is a failure of
    # the job's, and Sidekiq::Shutdown is the one exception for which Sidekiq writes nothing.
    def cause_of_end(job)
      sleep SIGNAL_DELAY unless job.stopped_by
      job.forbid_retry if job.stopped_by.is_a?(Cancelled)
      job.stopped_by || (Sidekiq::Shutdown.new if QueueShim.worker.ending.interrupted?)
    end
  end
end
