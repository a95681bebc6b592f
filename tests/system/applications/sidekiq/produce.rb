# frozen_string_literal: true

require_relative "app"

Sidekiq.logger.level = :warn # it would share stdout with the ids

$stdin.each_line do |text|
  line = JSON.parse(text)
  job = ScriptJob.set(queue: line.fetch("queue", "default"))
  puts job.perform_in(line.fetch("delay", 0), line["tenant"], line["script"])
end
