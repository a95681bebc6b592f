# frozen_string_literal: true

module QueueShim
  # The environment that brought the shim in, which nothing that the application starts may inherit.
  class Injection
    VARIABLES = %w[QUEUE_SHIM QUEUE_SHIM_DIR].freeze

    attr_reader :concurrency, :queues

    def initialize
      @variables = ENV.slice(*VARIABLES)
      settings = JSON.parse(@variables.fetch("QUEUE_SHIM").dup.force_encoding(Encoding::UTF_8))
      @concurrency, @queues = settings.fetch_values("concurrency", "from")
      @former_options = settings.dig("restore", "RUBYOPT")
      @option = "-r#{@variables.fetch("QUEUE_SHIM_DIR")}/shim.rb"
    end

    # Bundler keeps two copies of the environment as it first saw it, for `with_original_env` and for its children.
    def remove
      remove_from(ENV)
      return unless defined?(Bundler::ORIGINAL_ENV)

      remove_from(Bundler::ORIGINAL_ENV)
      return unless ENV["BUNDLER_ORIG_RUBYOPT"]&.include?(@option)

      ENV["BUNDLER_ORIG_RUBYOPT"] =
        without_option(ENV.fetch("BUNDLER_ORIG_RUBYOPT")) || Bundler::EnvironmentPreserver::INTENTIONALLY_NIL
    end

    def put_back
      ENV.update(@variables)
      ENV["RUBYOPT"] = [@option, ENV.fetch("RUBYOPT", nil)].compact.join(" ")
    end

    private

    def remove_from(environment)
      VARIABLES.each { |name| environment.delete(name) }
      options = without_option(environment["RUBYOPT"].to_s)
      options ? environment["RUBYOPT"] = options : environment.delete("RUBYOPT")
    end

    # What Bundler or a wrapper has added stays, as it would under a stock worker.
    def without_option(options)
      rest = options.gsub(@option, "").strip
      rest.empty? ? @former_options : rest
    end
  end
end
