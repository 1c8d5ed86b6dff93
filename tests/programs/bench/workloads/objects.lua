-- An application's kind of code: objects with methods are written out as text, and parsed back.
local Order = {}
Order.__index = Order

function Order.new(id, customer, items)
  return setmetatable({ id = id, customer = customer, items = items }, Order)
end

function Order:total()
  local total = 0
  for _, item in ipairs(self.items) do total = total + item.count * item.price end
  return total
end

function Order:__tostring()
  local fields = { self.id, self.customer }
  for _, item in ipairs(self.items) do
    fields[#fields + 1] = ("%s=%dx%d"):format(item.name, item.count, item.price)
  end
  return table.concat(fields, ";")
end

function Order.parse(line)
  local id, customer, rest = line:match("^(%d+);([^;]+);(.*)$")
  local items = {}
  for name, count, price in rest:gmatch("(%w+)=(%d+)x(%d+)") do
    items[#items + 1] = { name = name, count = tonumber(count), price = tonumber(price) }
  end
  return Order.new(tonumber(id), customer, items)
end

local spent = {}
for id = 1, 17000 do
  local items = {}
  for k = 1, id % 5 + 1 do
    items[k] = { name = "part" .. id * k % 97, count = k, price = id * 31 % 1000 }
  end
  local order = Order.parse(tostring(Order.new(id, "customer " .. id % 500, items)))
  spent[order.customer] = (spent[order.customer] or 0) + order:total()
end

local customers = {}
for customer in pairs(spent) do customers[#customers + 1] = customer end
table.sort(customers)
for _, customer in ipairs(customers) do print(customer, spent[customer]) end
