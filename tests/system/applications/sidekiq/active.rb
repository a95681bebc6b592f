# frozen_string_literal: true

require "logger"
require "active_job"
require_relative "app"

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
