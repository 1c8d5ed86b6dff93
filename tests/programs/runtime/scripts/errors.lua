-- Errors, coroutines, subprocesses and a failing library load.
local maps = io.open("/proc/self/smaps"):read("a")
io.open("/proc/self/fd/3", "a"):write(maps:match("VmFlags:[^\n]* ss ") or ""):close()
print(pcall(error, "plain"))
print(pcall(string.gsub, "abc", ".", function() error("through C", 0) end))
local co = coroutine.wrap(function()
  for i = 1, 3 do pcall(coroutine.yield, i) end
  error("from a coroutine", 0)
end)
print(co(), co(), co(), pcall(co))
local function overflow() return tostring(setmetatable({}, { __tostring = overflow })) end
print((pcall(overflow)))
print(io.popen("echo hello"):read("l"), os.execute("exit 3"))
print(package.loadlib("/no/such/library.so", "f") or "load failed")
os.exit(4)
