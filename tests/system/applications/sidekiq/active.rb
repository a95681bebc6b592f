# frozen_string_literal: true

require "logger"
require "active_job"
require_relative "app"

# Sidekiq 7.3 hides ActiveJob's adapter behind one of its own, which loads only with all of Rails.
$LOAD_PATH.unshift(*Gem.loaded_specs.fetch("activejob").full_require_paths) if Sidekiq::VERSION.start_with?("7.")

# Fails in the way that its argument names.
class WrappedJob < ActiveJob::Base
  self.queue_adapter = :sidekiq

  retry_on KeyError, wait: 3600
  discard_on IOError

  def perform(way)
    raise KeyError, "to be retried" if way == "retry"
    raise IOError, "to be discarded" if way == "discard"

    WrappedJob.perform_now("discard") if way == "nested"
  end
end
