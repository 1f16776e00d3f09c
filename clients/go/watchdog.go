package lockstep

import (
	"context"
	"math/rand/v2"
	"time"
)

// keepAlive sends each of the commands every quarter of a lifetime, until it returns 0, the
// watchdog's cap is reached, or stop is called.
func (c *Cache) keepAlive(ctx context.Context, lifetime time.Duration, commands []command) (stop func()) {
	ctx, stop = context.WithTimeout(context.WithoutCancel(ctx), c.options.WatchdogCap)
	go func() {
		ticker := time.NewTicker(lifetime / 4)
		defer ticker.Stop()
		for len(commands) > 0 {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			var alive []command
			for i, reply := range c.store.send(ctx, commands...) {
				if reply.err != nil || reply.isTrue() {
					alive = append(alive, commands[i])
				}
			}
			commands = alive
		}
	}()
	return stop
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}

// shorten takes a random part, of up to the given share, off a duration.
func shorten(duration time.Duration, share float64) time.Duration {
	return duration - time.Duration(rand.Float64()*share*float64(duration))
}
