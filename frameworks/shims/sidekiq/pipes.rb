# frozen_string_literal: true

module QueueShim
  # Descriptors 3 and 4: jobs and stop lines come in, and replies go out.
  class Pipes
    def initialize
      @input = open_pipe(3, "rb")
      @output = open_pipe(4, "wb")
      @output.sync = true
      @writing = Mutex.new
      self.inherited = false
    end

    # Yields each line, and the message that follows it if it is a job's, until the end of the input.
    def each
      while (text = @input.gets("\n"))
        break unless text.end_with?("\n")

        line = JSON.parse(text)
        size = line["bytes"]
        message = size && @input.read(size)
        break unless message&.bytesize == size

        yield line, message&.force_encoding(Encoding::UTF_8)
      end
    end

    # A plain write would hand the interpreter to another thread, which costs more than a small job does.
    def write(line)
      @writing.synchronize do
        written = @output.write_nonblock(line, exception: false)
        @output.write(written == :wait_writable ? line : line.byteslice(written..)) unless written == line.bytesize
      end
    rescue Errno::EPIPE
      nil # The reader has gone, so the input is about to end too.
    end

    def inherited=(inherited)
      @input.close_on_exec = @output.close_on_exec = !inherited
    end

    # For the child of a fork, which must neither answer for its parent nor keep the pipes open.
    def disconnect
      @input.reopen(File::NULL, "rb")
      @output.reopen(File::NULL, "wb")
    end

    private

    def open_pipe(descriptor, mode)
      pipe = IO.for_fd(descriptor, mode, autoclose: false)
      pipe.stat.pipe? ? pipe : raise(Errno::EBADF)
    rescue ArgumentError, SystemCallError
      Requirements.refuse("the command did not pass descriptors 3 and 4 on to Sidekiq")
    end
  end
end
