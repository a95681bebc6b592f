# frozen_string_literal: true

module QueueShim
  # Lays the handler's settings over Sidekiq's.
  class Settings
    # What Sidekiq 6 adds to a pool for its heartbeat and its poller.
    SPARE_CONNECTIONS = 5

    # Takes the place of the poller's work, which loses a job in a kill between its pop and its push. The supervisor
    # moves due jobs. The poller itself stays, since it also clears dead processes off the Busy page.
    class NoScheduling
      def initialize(_config = nil)
        super()
      end

      def enqueue_jobs(*); end

      def terminate; end
    end

    def initialize(config, injection)
      @config = config
      @concurrency = injection.concurrency
      @queues = injection.queues
    end

    # An initializer may size a pool of its own by Sidekiq's concurrency.
    def apply_before_boot
      @config[:concurrency] = @concurrency
      @config.default_capsule.concurrency = @concurrency if @config.respond_to?(:default_capsule)
      widen_redis_pools
    end

    # The application may have changed any of these. The queues are for the Busy page.
    def apply_after_boot(capsules)
      @config[:concurrency] = @concurrency
      @config[:queues] = @queues.dup
      @config[:scheduled_enq] = NoScheduling
      capsules.resize(@queues, @concurrency)
      warn_of_fetcher
    end

    private

    # A pool connects on demand, so room costs nothing.
    def widen_redis_pools
      least = -> { [@concurrency, @config[:concurrency]].max + SPARE_CONNECTIONS }
      Sidekiq::RedisConnection.singleton_class.prepend(Module.new do
        define_method(:create) do |options = {}|
          options = options.transform_keys(&:to_sym)
          super(options.merge(size: [options[:size].to_i, least.call].max))
        end
      end)
    end

    def warn_of_fetcher
      fetcher = @config[:fetch_class] || @config[:fetch] || Sidekiq::BasicFetch.instance_method(:retrieve_work).owner
      return if fetcher == Sidekiq::BasicFetch

      name = fetcher.is_a?(Module) ? fetcher : fetcher.class
      Sidekiq.logger.warn("queue: jobs do not come through #{name}, so any limit or pause that it applies is off")
    end
  end
end
