local head = redis.call('GETRANGE', KEYS[1], 0, 63)
local kind, token = string.match(head, '^ls1 (%l+) (%x+) ')
local time = redis.call('TIME')
local minted = ARGV[1] .. string.format('%09x%05x', time[1], time[2])
if token and string.sub(token, 1, 18) == ARGV[1] then return token end
if redis.call('EXISTS', KEYS[1]) == 1 then return false end
local never = ARGV[2] .. '=' .. string.rep('0', 32)
redis.call('SET', KEYS[1], 'ls1 absent ' .. minted .. ' 0 ' .. never .. '\n', 'PX', ARGV[3])
return minted
