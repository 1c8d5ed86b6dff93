-- Calls C from a compiled trace, until C aborts.
local ffi = require("ffi")
ffi.cdef("int raise(int signal);")
local function spin()
  for i = 1, 1000 do
    ffi.C.raise(math.floor(i / 1000) * 6)
  end
end
pcall(spin)
