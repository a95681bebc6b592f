# frozen_string_literal: true

module QueueShim
  # How the process ends. A KILL follows `queue`'s TERM within 2 s, so jobs are made to unwind long before Sidekiq's
  # timeout. A TERM that the process sends itself, as for the Web UI's Stop, leaves them all of it.
  class Ending
    # For a stop line to be read, and for an iterable job to save its cursor.
    GRACE = 0.4

    def initialize(inbox)
      @inbox = inbox
      @begun = @own_signal = false
      @interrupter = nil
      %w[TERM INT].each { |signal| watch(signal) }
    end

    def begun?
      @begun
    end

    def interrupted?
      !@interrupter.nil?
    end

    def expect_own_signal
      @own_signal = true
    end

    def shut_down
      interrupt
      Process.kill("TERM", Process.pid) unless @begun
    end

    private

    def watch(signal)
      sidekiqs = trap(signal) do |number|
        @begun = true
        @own_signal ? @own_signal = false : interrupt
        sidekiqs.call(number)
      end
    end

    def interrupt
      return if @interrupter

      @interrupter = Thread.new do
        sleep GRACE
        @inbox.interrupt_all
      end
    end
  end
end
