# A Fiber has a stack of its own. So has an enumerator that is asked for its next value.
squares = Enumerator.new { |out| (1..).each { |n| out << n * n } }
fiber = Fiber.new { |n| loop { n = Fiber.yield(n + squares.next) } }
p (1..20).map { |n| fiber.resume(n) }
puts((raise "late" rescue "rescued"))
IO.new(3).write(File.read("/proc/thread-self/status")[/^x86_Thread_features:.*/])
