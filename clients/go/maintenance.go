package lockstep

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"time"
)

const maintenanceInterval = 400 * time.Millisecond

type maintenance struct {
	refuse bool
	endsAt time.Time
	notice string
}

var maintenanceRecord = regexp.MustCompile(`(?s)^ls1 maintenance (bypass|refuse) (\d+)\n(.*)$`)

func parseMaintenance(text string) *maintenance {
	fields := maintenanceRecord.FindStringSubmatch(text)
	if fields == nil {
		return nil
	}
	endsAt, err := strconv.ParseInt(fields[2], 10, 64)
	if err != nil {
		return nil
	}
	return &maintenance{fields[1] == "refuse", time.UnixMilli(endsAt), fields[3]}
}

func (m *maintenance) refusal() error { return fmt.Errorf("%w: %s", ErrMaintenance, m.notice) }

// MaintenanceNotice returns the operator's notice, and whether maintenance is on.
func (c *Cache) MaintenanceNotice() (notice string, on bool) {
	if record := c.maintenance.Load(); record != nil {
		return record.notice, true
	}
	return "", false
}

func (c *Cache) watchMaintenance(ctx context.Context) {
	for sleep(ctx, maintenanceInterval) == nil {
		c.readMaintenance(ctx)
	}
}

func (c *Cache) readMaintenance(ctx context.Context) {
	reply := c.store.send(ctx, get(c.prefix.maintenanceKey()))[0]
	record := parseMaintenance(reply.text())
	if record == nil && (reply.err != nil || reply.value != nil) {
		if last := c.maintenance.Load(); last != nil && time.Now().Before(last.endsAt) {
			return
		}
	}
	c.maintenance.Store(record)
}
