package simredis_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/redisid/redisid/internal/redistest"
	"github.com/redisid/redisid/internal/simredis"
)

// pair is a simulated and a real server that are sent the same.
type pair struct {
	t      *testing.T
	sim    *simredis.Server
	actual *redistest.Server

	exactErrors bool // else only their codes must agree
}

func newPair(t *testing.T, args ...string) pair {
	if !strings.HasPrefix(redistest.Start(t).Info("redis_version"), "7.0.") {
		t.Skip("the simulation imitates Redis 7.0, and other versions word their errors differently")
	}
	return pair{t: t, sim: simredis.New(time.Now, 1), actual: redistest.Start(t, args...)}
}

func (p pair) compare(args ...string) {
	p.t.Helper()
	boxed := make([]any, len(args)-1)
	for i, arg := range args[1:] {
		boxed[i] = arg
	}
	want := p.outcome(p.actual.Try(args[0], boxed...))
	assert.Equal(p.t, want, p.outcome(p.sim.Do(p.t.Context(), "", args)), "%q", args)
}

func (p pair) commands(list string) {
	p.t.Helper()
	for command := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ';' || r == '\n' }) {
		p.compare(strings.Fields(command)...)
	}
}

// scripts runs each line with the keys a and b.
func (p pair) scripts(lines string) {
	p.t.Helper()
	for line := range strings.Lines(lines) {
		p.compare("EVAL", strings.TrimSpace(line), "2", "a", "b", "x", "12")
	}
}

// outcome is a reply with its bytes as strings, or an error's text or code.
func (p pair) outcome(reply any, err error) any {
	if err != nil && p.exactErrors {
		return [1]string{err.Error()}
	}
	if err != nil {
		return [1]string{strings.Fields(err.Error())[0]}
	}
	switch reply := reply.(type) {
	case []byte:
		return string(reply)
	case []any:
		for i := range reply {
			reply[i] = p.outcome(reply[i], nil)
		}
	}
	return reply
}

func TestCommandsAgreeWithRedis(t *testing.T) {
	newPair(t).commands(`GET a; SET a 1; get a; INCR a; INCRBY a 5; DECRBY a 9; INCR new; MGET a none new; TYPE a; TYPE none
		INCRBY a x; INCRBY a +1; INCRBY a 01; INCRBY a -0; INCRBY a 1.0; INCRBY a 0; INCRBY a -; SET b 007; INCR b
		SET b 9223372036854775806; INCR b; INCR b; GET b; SET b -9223372036854775807; DECRBY b 1; DECRBY b 1
		DECRBY a -9223372036854775808; INCRBY a 9223372036854775808; GET; GET a b; NOSUCH; SET a 1 bad; SET a 1 EX
		HSET h f 1 g 2; HSET h f 3 i 4; HSET h f 1 g; HGET h f; HGET h no; HGET no f; HMGET h f no g; HMGET no f; TYPE h
		GET h; INCR h; MGET h a; HGET a f; HMGET a f; HSET a f 1; HDEL a f; HDEL h f no; HDEL h g i; EXISTS h; HDEL h f
		TTL a; TTL no; SET a 1 EX 100; INCR a; TTL a; SET a 1; TTL a; SET a 1 EX 0; SET a 1 ex x; SET a 1 EX 9223372036854775807
		EXPIREAT no 1; EXPIREAT a x; EXPIREAT a 9223372036854775807; EXPIREAT a 99999999999; EXISTS a a no; EXPIREAT a 1; GET a
		HSET h f 1; SET h 1; TYPE h; KEYS n*; KEYS *e*; KEYS n.w; KEYS h; DEL h h no b; FLUSHALL; KEYS *; INFO nosuch
		EVAL return(1) 0; EVAL return(1) 1; EVAL return(1) -1; EVAL return(1) x; EVAL return( 0; SCRIPT nosuch`)
}

// Redis lists a small hash in the order of its making, so these are made in sorted order.
func TestHashesAndScansAgreeWithRedis(t *testing.T) {
	p := newPair(t)
	p.exactErrors = true
	p.commands(`HINCRBY h f 5; HINCRBY h f -7; HINCRBY h g 0; HSET h i x j 9223372036854775807 k 01; SET a 1
		HINCRBY h i 1; HINCRBY h j 1; HINCRBY h j -1; HINCRBY h k 1; HINCRBY h f x; HINCRBY h f 1.0; HINCRBY h f
		HINCRBY a f 1; HINCRBY a f x; HINCRBY no f x; EXISTS no; HINCRBY h f -9223372036854775807
		HLEN h; HLEN no; HLEN a; HLEN; HKEYS h; HKEYS no; HKEYS a; HGETALL h; HGETALL no; HGETALL a; HGETALL h h
		HEXISTS h f; HEXISTS h no; HEXISTS no f; HEXISTS a f; HEXISTS h
		HSCAN h 0; HSCAN h 0 MATCH [f-i] COUNT 1000; HSCAN h 0 count 1000 match ?; HSCAN h 0 MATCH [^f]; HSCAN h 0 MATCH no
		HSCAN no 0; HSCAN no 0 bad; HSCAN no x; HSCAN a 0; HSCAN a x; HSCAN h; HSCAN h 0 MATCH; HSCAN h 0 COUNT 0; HSCAN h 0 COUNT x
		SET x*[y] 1; SET xzy 1; SCAN 0 MATCH x\*\[* COUNT 1000; SCAN 0 MATCH x?y COUNT 1000; SCAN 0 MATCH no COUNT 1000
		SCAN; SCAN x; SCAN 0 COUNT -1; SCAN 0 bad 1
		PERSIST no; PERSIST a; EXPIREAT h 99999999999; HINCRBY h f 1; PERSIST h; TTL h; HLEN h; PERSIST; DEL h x*[y] xzy; SCAN 0`)
}

func TestLibrariesAgreeWithRedis(t *testing.T) {
	newPair(t).scripts(`return string.format('%.6f %.6f %.0f %.0f %.0f %06d %010d %010d', 1800000000.000001, 5, 0.5, -0.2, 2^53, 1234567, 2^32, -5)
		local r = {} for a, b in ('a=1 b= c=33'):gmatch('(%a)=(%d*)') do r[#r + 1] = {a, b} end return r
		local r = {} for w in string.gmatch('a,,b,', '[^,]*') do r[#r + 1] = w end return r
		local r = {} for w in ('^a^a'):gmatch('^a') do r[#r + 1] = w end for w in (''):gmatch('()') do r[#r + 1] = w end return r
		local words = ('a b'):gmatch('%S+') return {words(), words(), words() == nil, words() == nil}
		local r = {} for i = -5, 5 do for j = -5, 5 do r[#r + 1] = ('abc'):sub(i, j) end r[#r + 1] = ('abc'):sub(i) end return r
		return string.sub(12345, 2, 3)
		return string.sub('abcd', '2', 3.7)
		return string.sub(1e15, 1)
		return string.sub(false, 1)
		return {select('#'), select('#', nil, nil), select(2, 'a', 'b', 'c')}
		return {select(-1, 'a', 'b'), (select(3, 'a', 'b')) == nil, select('#', select(9, 'a'))}
		return select(0, 'a')
		return {math.min(3, '2', 4), math.max(-1), math.abs(-3), math.abs('-4'), math.floor('2.5'), math.floor(-0.5), math.min(math.huge, 2^53)}
		return {math.max('010', 1), math.min('010', 99), math.abs('010'), math.floor('010'), math.floor('1e3')}
		return math.max()
		return math.max(1, nil)
		return math.min(1, false)
		return math.floor('x')
		local t = {} table.insert(t, 'a') table.insert(t, 1, 'b') table.insert(t, 3, 'c') table.insert(t, false) table.insert(t, 1) return {t, #t}
		local t = {'a'} table.insert(t, nil) table.insert(t, 'b') return {t, #t}
		return table.insert({})
		return table.insert({}, 1, 2, 3)
		error({err = 'MINE went wrong'})
		error({err = 'MINE'})
		local function f() error(redis.error_reply('MINE went wrong')) end f()
		error('MINE went wrong', 0)`)
}

func TestScriptCacheAgreesWithRedis(t *testing.T) {
	p := newPair(t)
	const sha = "e0e1f9fabfc9d4800c877a703b823ac0578ff8db"
	p.commands("EVALSHA " + sha + " 0")
	p.compare("EVAL", "return 1", "0")
	p.commands(fmt.Sprintf("EVALSHA %s 0; FLUSHALL; EVALSHA %s 0; SCRIPT FLUSH; EVALSHA %[1]s 0", sha, strings.ToUpper(sha)))
}

func TestScriptsAgreeWithRedis(t *testing.T) {
	newPair(t).scripts(`return {KEYS, ARGV, 1.9, -1.9, true, false, 'x', {}, {ok = 'fine'}, nil, 2}
		return redis.call('GET', 'a') == false
		return {redis.call('SET', 'a', 1).ok, redis.call('TYPE', 'a').ok, redis.call('MGET', 'a', 'b'), #redis.call('TIME')}
		local r = {} for i, n in ipairs({0, 0.1, 1e14, 2^53, 1e17, 1e21, -3, 1e-5}) do redis.call('SET', 'a', n) r[i] = redis.call('GET', 'a') end return r
		return redis.call('HGET', 'a', 'f')
		return redis.pcall('HGET', 'a', 'f')
		return {redis.pcall('HGET', 'a', 'f').err, redis.pcall('INCR', 'a').err, redis.pcall('NOSUCH').err, redis.pcall('GET').err}
		return {redis.pcall('GET', {}).err, redis.pcall().err, redis.pcall('EVAL', 'return 1', 0).err}
		error(redis.pcall('HGET', 'a', 'f').err)
		error(redis.pcall('HGET', 'a', 'f'))
		return redis.error_reply('MINE went wrong')
		return {redis.error_reply('word').err, redis.error_reply('-MINE x').err, redis.status_reply('FINE')}
		return undefined
		undefined = 1
		redis = 1
		return 'a' .. nil
		return 1 < '2'
		return 'x' % 2
		local a, b = 1, 2; a, b = b, a; return {a, b}
		local function f(a, b) a, b = a + 10, a + 1; return a, b end return {f(1, 2)}
		local t, n = {}, 1; t[n], t[n + 1], n = n, 'b', n + 2; return {t, n}
		local a, b, c = 1, 2, 3; local function f() a, b, c = unpack({b, a}) end f() return {a, b, c == nil}
		local function two() return 1, 2 end local function f(...) return 'x' .. ... end return {'a' .. two(), two() .. 'b' .. two(), f(1, 2)}
		local function f(a) a = a % 5; return a end local function g(a, b) local c = 'c'; b = a .. b .. c; return b .. c end return {f(7), g('a', 'b')}
		local function f(a, b) local c = 9; b = math.max(a, b, c); a = {a, b}; return a end return f(1, 2)
		local function f(a, b) b = a and b % 3 or a .. b; return b % 2 end return {f(1, 5), #(1 .. 2), -(7 % 4), 7 % 4 == 3 and 1 or 0}
		local t, a, b = {}, 1, false; t.x = b and a; t.y = a or b; t[1] = b or a % 1; a = b or not a; return {t.x, t.y, t[1], a}
		return {1e14 .. '', 1e14 - 1 .. '', 0.1 + 0.2 .. '', 2^53 .. '', tostring(1 / 3), tostring(1e100), tostring(math.huge), tostring(nil)}
		return {5 % 3, -5 % 3, 5 % -3, '7' % 4, tostring(5.5 % 2), 2^60 % 1000, ARGV[2] + 1, 2^63}
		local r = {} for i, s in ipairs({'1e3', ' 12 ', '0x1f', '010', '', 'x', '1_0', '.5', '1 2', '99999999999999999999', false}) do r[i] = tostring(tonumber(s)) end return r
		return {tonumber('ff', 16), math.floor(-1.5), math.max(1, '2'), math.fmod(-5, 3), ('abc'):sub(-2), ('abc'):sub(0, 9), ('abc'):byte(2)}
		return string.format('%d %d %d %06d %06d %3d %x %08x %%', 1.9, -1.9, '12', 42, -42, 7, 255, 255)
		return string.format('%s %s %5s %.0f %.0f %.6f %f %g %.17g %e %d', 'a', 1e15, 'b', 2.5, 2^62, 1 / 3, 1, 1e6, 0.1, 1234.5, 2^63)
		return string.format('%d', 'x')
		return string.format('%d')
		return string.format('%s', nil)
		return string.format('%', 1)
		return {table.concat({1, 'a', 1e15}, ', '), table.concat({}), table.concat({1, 2, 3}, '', 2)}
		return table.concat({1, false})
		return table.concat({1}, '', 1, 2)
		return {('a.b'):find('.', 1, true), ('abab'):find('a', 2), ('abab'):find('a', -2), ('ab'):find('', 9)}
		return {redis.call('INFO', 'replication'):match('(role:%a+).*master_replid2:(%x+)')}
		return #redis.call('INFO', 'server'):match('run_id:(%x+)') + #redis.call('INFO'):match('master_replid:(%x+)')
		return tostring(redis.call):find('^function: 0x%x+$')`)
}

func TestPatternsAgreeWithRedis(t *testing.T) {
	p := newPair(t)
	for pattern := range strings.FieldsSeq(`a ab* ab? ab+ ab- ^a b$ ^$ a$b a^ a.-b a.*b (a(b*))(.?) ()b() ^(%S+)%s(%d+)$ ^%-?[1-9]%d*$
		[^0] []] [^]] [a-] [%]%d]+ [%a_][%w_]* %p+ %u%l %x+ %c %W+ %. %z [a %  (a a)`) {
		for _, subject := range []string{"", "a", "abbab", "xa$b]a^", "Ab_9 12", "-105", "000", "[-].\t\x00é"} {
			p.compare("EVAL", "return {{ARGV[1]:find(ARGV[2])}, {ARGV[1]:match(ARGV[2])}}", "0", subject, pattern)
		}
	}
}

func TestRefusalsAgreeWithRedis(t *testing.T) {
	for refusal, settings := range map[string][]any{
		"OOM command not allowed when used memory > 'maxmemory'.": {"SET", "maxmemory", 1},
		"NOREPLICAS Not enough good replicas to write.":           {"SET", "min-replicas-to-write", 1},
	} {
		p := newPair(t)
		p.commands("SET a 1; SET b 1")
		p.actual.Do("CONFIG", settings...)
		p.sim.Refuse(refusal)
		p.commands("GET a; INCR a; HSET h f 1; HINCRBY h f 1; EXPIREAT a 99999999999; PERSIST a; DEL no")
		p.scripts(`return redis.call('GET', 'a')
			return redis.call('INCR', 'a')
			return {redis.pcall('INCR', 'a').err, redis.pcall('INCR', 'a').err}
			redis.call('DEL', 'b') return redis.call('INCR', 'a')`)
	}
}

func TestHiddenInfoAgreesWithRedis(t *testing.T) {
	p := newPair(t, "--rename-command", "INFO", "")
	p.sim.HideInfo()
	p.commands("INFO; info server")
	p.scripts("return {redis.pcall('INFO', 'replication').err}")
}
