package lockstep_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"lockstep.invalid/lockstep"
	"lockstep.invalid/lockstep/internal/servers"
)

const (
	pairs         = 400
	readsPerRound = 100
)

// BenchmarkHit alternates rounds of hits with rounds of the same read by bare go-redis. Run it with
// -benchtime 1x.
func BenchmarkHit(b *testing.B) {
	client := redis.NewClient(&redis.Options{Addr: servers.Redis(b).Addr})
	defer client.Close()
	cache, err := lockstep.New(client, lockstep.Options{})
	servers.Check(b, err)
	defer cache.Close()

	for _, size := range []int{100, 10_000} {
		b.Run(fmt.Sprint(size, "_bytes"), func(b *testing.B) {
			compareHits(b, client, cache, lockstep.Raw{}, make([]byte, size), func(payload []byte) error { return nil })
		})
	}
	type product struct {
		ID, Stock int
		Name      string
		Labels    []string
	}
	b.Run("JSON", func(b *testing.B) {
		value := product{7, 100, strings.Repeat("tea ", 10), []string{"green", "loose"}}
		compareHits(b, client, cache, lockstep.JSON{}, value, func(payload []byte) error {
			return json.Unmarshal(payload, new(product))
		})
	})
}

func compareHits[T any](b *testing.B, client *redis.Client, cache *lockstep.Cache, codec lockstep.Codec,
	value T, decode func([]byte) error,
) {
	key, bareKey, load := b.Name(), "bare:"+b.Name(), returning(value)
	payload, err := codec.Marshal(value)
	servers.Check(b, err)
	servers.Check(b, client.Set(b.Context(), bareKey, payload, 0).Err())
	contenders := [2]func(context.Context) error{
		func(ctx context.Context) error {
			payload, err := client.Get(ctx, bareKey).Bytes()
			if err != nil {
				return err
			}
			return decode(payload)
		},
		func(ctx context.Context) error {
			_, err := lockstep.Get(ctx, cache, key, load, lockstep.WithCodec(codec))
			return err
		},
	}
	// Each read has a context of its own, as an HTTP request does.
	request := func(which int) {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		if err := contenders[which](ctx); err != nil {
			b.Fatal(err)
		}
	}
	request(1)
	loads := cache.Stats().Loads
	var wall, cpu [2][]float64
	for pair := range pairs {
		for _, which := range []int{pair % 2, 1 - pair%2} {
			start, startCPU := time.Now(), cpuTime(b)
			for range readsPerRound {
				request(which)
			}
			wall[which] = append(wall[which], time.Since(start).Seconds()*1e6/readsPerRound)
			cpu[which] = append(cpu[which], (cpuTime(b)-startCPU).Seconds()*1e6/readsPerRound)
		}
	}
	servers.Equal(b, cache.Stats().Loads, loads)
	fmt.Printf("\n%s, goal 0.95:\n  wall: %s\n  CPU:  %s\n", b.Name(), summary(wall), summary(cpu))
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(testing.AllocsPerRun(100, func() { request(0) }), "allocs/bare")
	b.ReportMetric(testing.AllocsPerRun(100, func() { request(1) }), "allocs/hit")
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	servers.Check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func summary(times [2][]float64) string {
	quartile := func(values []float64, n int) float64 { return slices.Sorted(slices.Values(values))[pairs*n/4] }
	ratios := make([]float64, pairs)
	for i := range ratios {
		ratios[i] = times[0][i] / times[1][i]
	}
	return fmt.Sprintf("go-redis %s %.1f µs, lockstep %.1f µs, ratio of rates %.2f (%.2f–%.2f)", redis.Version(),
		quartile(times[0], 2), quartile(times[1], 2), quartile(ratios, 2), quartile(ratios, 1), quartile(ratios, 3))
}

// BenchmarkMissTogether has the defaults of go-redis and of lockstep.
func BenchmarkMissTogether(b *testing.B) {
	f := &fixture{t: b, ctx: b.Context(), client: redis.NewClient(&redis.Options{Addr: servers.Redis(b).Addr})}
	defer f.client.Close()
	var err error
	f.Cache, err = lockstep.New(f.client, lockstep.Options{})
	servers.Check(b, err)
	defer f.Close()
	b.ResetTimer()
	var loads int64
	for i := range b.N {
		loads += missTogether(f, fmt.Sprint(i), 200)
	}
	b.ReportMetric(float64(loads)/float64(b.N), "loads/200-readers")
}
