# frozen_string_literal: true

module QueueShim
  # The jobs that have been read and not answered. Each waits for a processor of its queue's capsule.
  class Inbox
    def initialize(pipes, capsules)
      @pipes = pipes
      @capsules = capsules
      @waiting = capsules.names.to_h { |name| [name, Thread::Queue.new] }
      @unanswered = {}
      @lock = Mutex.new
    end

    # Returns at the end of the input.
    def receive
      @pipes.each do |line, message|
        if message
          add(Job.new(line["id"], line["queue"], message))
        else
          @lock.synchronize { @unanswered[line["stop"]] }&.stop(Job::STOPS.fetch(line["why"]).new(line["error"]))
        end
      end
    end

    # Waits for a job, or returns nil once the inbox is closed.
    def take(capsule_name)
      @waiting[capsule_name].pop
    end

    def answer(job, reply)
      @lock.synchronize { @unanswered.delete(job.id) }
      @pipes.write(reply)
    end

    def give_back(job)
      answer(job, job.failure_reply(unstarted: true))
    end

    def ask_for_no_more
      @pipes.write(%({"quiet":true}\n))
    end

    def close
      ask_for_no_more
      @waiting.each_value do |jobs|
        jobs.close
        while (job = jobs.pop)
          give_back(job)
        end
      end
    end

    def interrupt_all
      @lock.synchronize { @unanswered.values }.each { |job| job.stop(Sidekiq::Shutdown.new) }
    end

    private

    def add(job)
      @lock.synchronize { @unanswered[job.id] = job }
      @waiting[@capsules.name_for(job.queue_name)] << job
    rescue ClosedQueueError
      give_back(job)
    end
  end
end
