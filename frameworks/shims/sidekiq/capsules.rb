# frozen_string_literal: true

module QueueShim
  # Which capsule runs each queue. Sidekiq 6 has none, which is like having only the default one.
  class Capsules
    DEFAULT = "default"

    def self.name_of(processor)
      processor.respond_to?(:capsule) ? processor.capsule.name : DEFAULT
    end

    # A queue that several capsules list goes to the default one, or else to the one with most threads.
    def initialize(config)
      @capsules = config.respond_to?(:capsules) ? config.capsules.values : []
      preferred_last = @capsules.sort_by { |capsule| capsule.name == DEFAULT ? Float::INFINITY : capsule.concurrency }
      @names = preferred_last.flat_map { |capsule| capsule.queues.map { |queue| [queue.to_s, capsule.name] } }.to_h
    end

    def names
      @capsules.map(&:name) | [DEFAULT]
    end

    def name_for(queue)
      @names.fetch(queue, DEFAULT)
    end

    # Gives each capsule that has one of `queues` a thread for every job that the process may get.
    def resize(queues, concurrency)
      @capsules.each do |capsule|
        own = queues.select { |queue| name_for(queue) == capsule.name }
        capsule.concurrency = threads_for(capsule, own.first, concurrency)
        capsule.queues = own.map { |queue| [queue] }
      end
    end

    private

    # More threads could break code that is not thread-safe. With fewer, admitted jobs would wait here and then start in
    # a burst, past their rate.
    def threads_for(capsule, queue, concurrency)
      return concurrency if capsule.name == DEFAULT
      return 1 unless queue
      return concurrency if capsule.concurrency >= concurrency

      Requirements.refuse("the queue #{queue} is in the capsule #{capsule.name}, which runs #{capsule.concurrency} " \
                          "at once and not #{concurrency}; give it a handler with concurrency = #{capsule.concurrency}")
    end
  end
end
