# frozen_string_literal: true

module QueueShim
  # The worker process, from before the application boots. It puts the other parts together.
  class Worker
    attr_reader :inbox, :ending

    def initialize(config)
      @config = config
      @pipes = Pipes.new
      @injection = Injection.new
      @injection.remove
      @settings = Settings.new(config, @injection)
      @settings.apply_before_boot
      @inbox = @ending = nil
      ProcessHooks.install
    end

    # After the boot, so that these hooks are outside any that the application's gems have added.
    def take_over
      capsules = Capsules.new(@config)
      @settings.apply_after_boot(capsules)
      @inbox = Inbox.new(@pipes, capsules)
      @ending = Ending.new(@inbox)
      @config[:lifecycle_events][:quiet] << -> { @inbox.close }
      ActiveJobFailures.subscribe
      Sidekiq::Processor.prepend(ProcessorHooks)
      Sidekiq::Launcher.prepend(LauncherHook)
    end

    def start_reading
      Thread.new do
        Thread.current.name = "queue"
        Thread.current.abort_on_exception = true
        @inbox.receive
        @ending.shut_down
      end
    end

    # A job that a shutdown has cut short gets no answer: the store gives it out again.
    def finish(job, escaped)
      unless job.acknowledged?
        return if @ending.begun? && (escaped.nil? || escaped.is_a?(Sidekiq::Shutdown))

        escaped ||= Thread.current.status == "aborting" ? lose_thread : Sidekiq::Shutdown.new("raised by the job")
      end
      @inbox.answer(job, job.reply(escaped))
    end

    def after_fork
      @pipes.disconnect
      @injection = nil
    end

    # Bundler may restart a booting process to change its own version. Without the shim that would be a stock worker.
    def before_exec
      return if @inbox || !@injection

      @injection.put_back
      @pipes.inherited = true
    end

    private

    # Sidekiq does not replace a thread that was killed, so the process is now short of one, and makes way for another.
    def lose_thread
      @inbox.ask_for_no_more
      Process.kill("TSTP", Process.pid)
      ThreadError.new("the job's thread was killed")
    end

    # The first read says that the process is ready, so it comes after the processors have started.
    module LauncherHook
      def run(*, **)
        super.tap { QueueShim.worker.start_reading }
      end
    end
  end
end
