# frozen_string_literal: true

module QueueShim
  # Tells the worker what the application does to its process.
  module ProcessHooks
    TERM = /\A(?:(?:SIG)?TERM|15)\z/

    def self.install
      Process.singleton_class.prepend(OfProcess)
      Kernel.singleton_class.prepend(OfKernel)
    end

    # Ruby calls `_fork` for every kind of fork, from 3.1.
    module OfProcess
      def _fork
        super.tap { |pid| QueueShim.worker.after_fork if pid.zero? }
      end

      def kill(signal, *pids)
        QueueShim.worker.ending&.expect_own_signal if pids.include?(pid) && TERM.match?(signal.to_s)
        super
      end
    end

    # `Kernel.exec` is how Bundler restarts.
    module OfKernel
      def exec(*)
        QueueShim.worker.before_exec
        super
      end
    end
  end
end
