# frozen_string_literal: true

module QueueShim
  # What the shim needs of Sidekiq and of the process, checked before any job is read.
  module Requirements
    VERSIONS = "6.1 to 8.1"
    # Each method that is overridden or called, and how many arguments it must take if that matters.
    HOOKS = {
      "CLI" => { launch: 1 },
      "Launcher" => { run: nil },
      "Processor" => { process_one: 0, process: 1, dispatch: 3, execute_job: 2 },
      "Scheduled::Enq" => { enqueue_jobs: nil }
    }.freeze
    FIRST_PID = Process.pid

    class << self
      def check
        missing = HOOKS.flat_map do |owner, methods|
          methods.reject { |name, arity| hook?(owner, name, arity) }.map { |name, _| "Sidekiq::#{owner}##{name}" }
        end
        refuse("Sidekiq #{Sidekiq::VERSION} lacks #{missing.join(", ")}; Sidekiq #{VERSIONS} works") if missing.any?
        return if Process.pid == FIRST_PID

        refuse("the command forks its Sidekiq processes, as sidekiqswarm does; name sidekiq itself")
      end

      # Not `warn`, which an application may silence.
      def refuse(reason)
        abort("queue: #{reason}")
      end

      private

      def hook?(owner, name, arity)
        method = Sidekiq.const_get(owner, false).instance_method(name)
        arity.nil? || method.arity.negative? || method.arity == arity
      rescue NameError
        false
      end
    end
  end
end
