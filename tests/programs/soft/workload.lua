-- A mixed workload for the Lua interpreter. It prints a checksum of each part.
-- The argument scales it.
local scale = tonumber(arg[1]) or 1

local parts = {}

local function part(name, run)
  parts[#parts + 1] = { name = name, run = run }
end

part("calls", function()
  local function fibonacci(n)
    return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2)
  end
  local sum = 0
  for _ = 1, scale do sum = sum + fibonacci(27) end
  return sum
end)

part("arithmetic", function()
  local inside = 0
  for row = 1, 60 * scale do
    for column = 1, 400 do
      local x, y, cx, cy, steps = 0, 0, column / 200 - 1.5, row % 60 / 30 - 1, 0
      while steps < 50 and x * x + y * y < 4 do
        x, y, steps = x * x - y * y + cx, 2 * x * y + cy, steps + 1
      end
      inside = inside + steps
    end
  end
  return inside
end)

part("trees", function()
  local function grow(depth)
    return depth == 0 and {} or { grow(depth - 1), grow(depth - 1) }
  end
  local function count(tree)
    return tree[1] and 1 + count(tree[1]) + count(tree[2]) or 1
  end
  local nodes = 0
  for _ = 1, 8 * scale do nodes = nodes + count(grow(12)) end
  return nodes
end)

part("sorting", function()
  local seed, sum = 1, 0
  for _ = 1, scale do
    local numbers = {}
    for i = 1, 20000 do
      seed = (seed * 1103515245 + 12345) % 2147483648
      numbers[i] = seed
    end
    table.sort(numbers, function(a, b) return a > b end)
    sum = sum + numbers[10000]
  end
  return sum
end)

part("strings", function()
  local total = 0
  for _ = 1, scale do
    local words, seen = {}, {}
    for i = 1, 20000 do words[i] = string.format("w%x", i * 7919 % 5003) end
    local text = table.concat(words, " "):gsub("%d", "<%0>")
    for word in text:gmatch("%S+") do seen[word] = (seen[word] or 0) + 1 end
    for word, times in pairs(seen) do total = total + #word * times end
  end
  return total
end)

part("errors", function()
  local caught = 0
  for i = 1, 20000 * scale do
    local ok, value = pcall(function() if i % 3 > 0 then error({ i }) end return { 0 } end)
    caught = caught + (ok and 0 or value[1] % 7)
  end
  return caught
end)

part("coroutines", function()
  local produce = coroutine.wrap(function()
    for i = 1, math.maxinteger do pcall(coroutine.yield, i) end
  end)
  local sum = 0
  for _ = 1, 50000 * scale do sum = sum + produce() end
  return sum
end)

part("compiling", function()
  local sum = 0
  for i = 1, 3000 * scale do
    local source = ("local t = {x = %d} for k = 1, 3 do t.x = t.x + k end return t.x"):format(i)
    sum = sum + load(source)()
  end
  return sum
end)

for _, each in ipairs(parts) do
  if not arg[2] or arg[2] == each.name then print(each.name, each.run()) end
end
