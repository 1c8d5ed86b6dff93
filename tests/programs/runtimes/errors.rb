# Exceptions, throw and break, in a recursion and in a thread: all are jumps of Ruby's own.
def descend(depth)
  raise ArgumentError, "bottom" if depth.zero?
  [1].each { descend(depth - 1) }
end

def work
  caught = 0
  40.times do |depth|
    descend(depth)
  rescue ArgumentError
    caught += 1
  end
  caught + catch(:out) { (1..).each { |n| throw :out, n if n == 7 } } + [3, 4].each { |n| break n }
end

puts work, Thread.new { work }.value, "a-b-c".gsub(/\w/) { |letter| letter.upcase }
puts((Integer("x") rescue "no number"))
IO.new(3).write(File.read("/proc/thread-self/status")[/^x86_Thread_features:.*/])
