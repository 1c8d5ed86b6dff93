-- Short calls of the library's C functions, each of which makes several calls of Lua's API.
local text = ("The quick brown fox jumps over the lazy dog. "):rep(20)
local queue, sum = {}, 0

for i = 1, 230000 do
  local at = i % #text + 1
  sum = sum + text:byte(at) + #text:sub(at, at + 3):upper()
  sum = sum + math.floor(math.sqrt(i)) + math.max(i % 7, i % 11) + select("#", i, at)
  table.insert(queue, type(i) == "number" and at or 0)
  if rawlen(queue) > 16 then sum = sum + table.remove(queue) end
end
print(sum)
