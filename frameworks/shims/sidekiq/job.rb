# frozen_string_literal: true

module QueueShim
  # Neither is a StandardError, so that a job's plain `rescue` does not keep it running.
  class Timeout < Exception; end # rubocop:disable Lint/InheritException
  class Cancelled < Exception; end # rubocop:disable Lint/InheritException

  # One of our jobs, in the shape of Sidekiq's unit of work: how it is stopped, and what came of it.
  class Job
    STOPS = { "timeout" => Timeout, "cancelled" => Cancelled }.freeze
    LONGEST_ERROR = 2000
    STOPPING = Mutex.new

    attr_reader :id, :queue_name, :job, :stopped_by
    # What Sidekiq or ActiveJob has handled, and why the message is no job at all.
    attr_writer :failure, :refusal

    def initialize(id, queue_name, message)
      @id = id
      @queue_name = queue_name
      @job = message
      @acknowledged = false
      @thread = @stopped_by = @failure = @refusal = nil
    end

    def queue
      "queue:#{queue_name}"
    end

    # Sidekiq calls this once it has recorded the outcome.
    def acknowledge
      @acknowledged = true
    end

    def acknowledged?
      @acknowledged
    end

    # A stop is raised only inside this block, so it cannot cut short middleware's cleanup or the write of a retry.
    def stoppable
      STOPPING.synchronize { @stopped_by ? raise(@stopped_by) : @thread = Thread.current }
      yield
    ensure
      STOPPING.synchronize { @thread = nil }
    end

    def stop(exception)
      STOPPING.synchronize do
        next if @stopped_by

        @stopped_by = exception
        @thread&.raise(exception)
      end
    end

    # Sidekiq parses this same string again to decide on a retry. With none, it still calls the death handlers, which is
    # where unique locks are freed.
    def forbid_retry
      job.replace(Sidekiq.dump_json(Sidekiq.load_json(job).merge("retry" => false)))
    end

    # `escaped` is what Sidekiq raised in place of recording an outcome.
    def reply(escaped)
      return failure_reply(error: describe(escaped)) unless @acknowledged
      return failure_reply(retry: false, error: @refusal) if @refusal
      return failure_reply(handled: true, error: describe(@failure)) if @failure

      %({"id":"#{@id}","ok":true}\n)
    end

    def failure_reply(details)
      "#{JSON.generate({ id: @id, ok: false }.merge(details))}\n"
    end

    private

    def describe(exception)
      text = exception.message.to_s[0, LONGEST_ERROR]
      text.force_encoding(Encoding::UTF_8) if [Encoding::BINARY, Encoding::US_ASCII].include?(text.encoding)
      "#{exception.class}: #{text.encode(Encoding::UTF_8, invalid: :replace, undef: :replace).scrub}"
    rescue StandardError
      exception.class.to_s
    end
  end
end
