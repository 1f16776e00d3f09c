// Driver joins the Go client to the conformance suite, by the lines of
// clients/conformance/README.md.
package main

import (
	"bufio"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"lockstep.invalid/lockstep"
)

var (
	current  atomic.Pointer[session]
	running  sync.Map // The calls, by id.
	printing sync.Mutex

	errTold = errors.New("the suite said to fail")
)

func main() {
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 64<<20)
	for lines.Scan() {
		fields := strings.Split(lines.Text(), "\t")
		c := &call{fields[0], make(chan []string, 1), current.Load()}
		if known, ok := running.LoadOrStore(c.id, c); ok {
			known.(*call).answers <- fields[1:]
			continue
		}
		go func() {
			last, err := c.run(context.Background(), fields[1], fields[2:])
			if err != nil {
				last = []string{"error", strings.Join(strings.Fields(err.Error()), " ")}
			}
			running.Delete(c.id)
			c.print(last...)
		}()
	}
	if err := lines.Err(); err != nil {
		log.Fatal(err)
	}
}

type session struct {
	client *redis.Client
	cache  *lockstep.Cache
	db     *sql.DB
	units  sync.Map
}

type call struct {
	id      string
	answers chan []string
	*session
}

func (c *call) print(fields ...string) {
	printing.Lock()
	defer printing.Unlock()
	fmt.Println(c.id + "\t" + strings.Join(fields, "\t"))
}

func (c *call) ask(fields ...string) ([]string, error) {
	c.print(fields...)
	answer := <-c.answers
	if answer[0] == "fail" {
		return nil, errTold
	}
	return answer, nil
}

func (c *call) commit() error {
	_, err := c.ask("commit")
	return err
}

func (c *call) run(ctx context.Context, verb string, args []string, options ...lockstep.ReadOption) ([]string, error) {
	switch verb {
	case "open":
		return c.open(args[0], args[1:])
	case "get":
		return c.get(ctx, args[0], append(options, lockstep.WithTags(args[1:]...)))
	case "peek":
		return c.run(ctx, "get", args, lockstep.WithoutFill())
	case "with":
		return c.run(ctx, args[2], args[3:], lockstep.WithTTL(millis(args[0])), lockstep.WithWait(millis(args[1])))
	case "many":
		return c.many(ctx, args, options)
	case "write":
		return written(c.cache.Write(ctx, c.commit, args...))
	case "strong":
		return written(c.cache.WriteStrong(ctx, c.commit, args...))
	case "invalidate":
		return written(c.cache.Invalidate(ctx, args...))
	case "stats":
		return c.stats()
	case "begin":
		return c.begin(ctx, args[0])
	case "in":
		return c.run(c.unit(args[0]).ctx, args[1], args[2:])
	case "end":
		return c.end(c.unit(args[0]))
	}
	return nil, fmt.Errorf("no call is named %q", verb)
}

func number(text string) int {
	value, err := strconv.Atoi(text)
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func millis(text string) time.Duration { return time.Duration(number(text)) * time.Millisecond }

func (c *call) open(port string, settings []string) ([]string, error) {
	if old := c.session; old != nil {
		// The suite may be holding its commands, so the client goes first.
		_ = errors.Join(old.client.Close(), old.cache.Close())
	}
	given := map[string]string{}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		given[name] = value
	}
	orOff := func(name string) time.Duration {
		if given[name] == "0" {
			return -1
		}
		return millis(given[name])
	}
	client := redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + port, PoolSize: 128, ContextTimeoutEnabled: true,
		ReadTimeout: -1})
	cache, err := lockstep.New(client, lockstep.Options{
		TTL: millis(given["ttl"]), AbsentTTL: orOff("absent_ttl"), Wait: orOff("wait"),
		Lease: millis(given["lease"]), Intent: millis(given["intent"]), WatchdogCap: millis(given["cap"]),
		Timeout: millis(given["timeout"]), MaxUnleasedLoads: number(given["unleased"]), Codec: pickyCodec{},
	})
	if err != nil {
		return nil, err
	}
	current.Store(&session{client: client, cache: cache, db: lockstep.OpenDB(suiteDatabase{})})
	return strings.Fields("ok many invalidate with stats decode snapshot transaction"), nil
}

type pickyCodec struct{ lockstep.Raw }

func (c pickyCodec) Unmarshal(payload []byte, into any) error {
	if string(payload) == "undecodable" {
		return errors.New("the payload is undecodable")
	}
	return c.Raw.Unmarshal(payload, into)
}

func (c *call) get(ctx context.Context, key string, options []lockstep.ReadOption) ([]string, error) {
	value, err := lockstep.Get(ctx, c.cache, key, func(context.Context) (string, error) {
		answer, err := c.ask("load")
		if err != nil {
			return "", err
		}
		if answer[0] == "absent" {
			return "", lockstep.ErrNotFound
		}
		return answer[1], nil
	}, options...)
	if errors.Is(err, lockstep.ErrNotFound) {
		return []string{"absent"}, nil
	}
	return []string{"value", value}, err
}

func (c *call) many(ctx context.Context, keys []string, options []lockstep.ReadOption) ([]string, error) {
	values, err := lockstep.GetMany(ctx, c.cache, keys, func(_ context.Context, missing []string) (map[string]string, error) {
		answer, err := c.ask(append([]string{"load"}, missing...)...)
		if err != nil {
			return nil, err
		}
		loaded := map[string]string{}
		for i, field := range answer[1:] {
			if value, found := strings.CutPrefix(field, "="); found {
				loaded[missing[i]] = value
			}
		}
		return loaded, nil
	}, options...)
	line := []string{"values"}
	for _, key := range keys {
		if value, found := values[key]; found {
			line = append(line, "="+value)
		} else {
			line = append(line, "-")
		}
	}
	return line, err
}

func written(outcome lockstep.Outcome, err error) ([]string, error) {
	if outcome == lockstep.Queued || outcome == lockstep.Failed {
		return []string{"owed"}, err
	}
	return []string{"ok"}, err
}

func (c *call) stats() ([]string, error) {
	text, err := json.Marshal(c.cache.Stats())
	return strings.Fields("ok " + strings.NewReplacer("{", "", "}", "", `"`, "", ":", "=", ",", " ").Replace(string(text))), err
}
