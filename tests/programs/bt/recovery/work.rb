# Blocks, patterns, sorting, eval, marshalling and large numbers, for ever.
Item = Struct.new(:name, :weight)
loop do
  items = (1..300).map { |n| Item.new(format('item %x', n * 7919 % 1009), n.fdiv(7)) }
  groups = Marshal.load(Marshal.dump(items)).group_by { |item| item.name[/\h$/] }
  text = groups.sort_by { |key, members| [-members.sum(&:weight), key] }.inspect
  20.times { |n| eval("->(x) { x.gsub(/#{n}+/) { |m| m.succ } }").call(text[0, 500]) }
  puts (7**3000).digits.each_slice(3).map(&:sum).max
end
