package lockstep

import (
	"slices"
	"strings"
)

const (
	maxNameBytes = 16384
	maxTags      = 64
)

// A prefix starts the names of lockstep's own keys.
type prefix string

func (p prefix) maintenanceKey() string { return string(p) + "maintenance" }

func (p prefix) neverTag() string { return string(p) + "never" }

func (p prefix) intentKey(key string) string {
	if strings.ContainsAny(key, "{}") {
		return string(p) + "intent1:" + key
	}
	return string(p) + "intent1:{" + key + "}"
}

// check refuses the keys or tags that an application may not use.
func (p prefix) check(names []string) error {
	for _, name := range names {
		switch {
		case name == "":
			return invalid("a key or tag is empty")
		case len(name) > maxNameBytes:
			return invalid("the key or tag %.40q... has %d bytes; the limit is %d",
				name, len(name), maxNameBytes)
		case strings.HasPrefix(name, string(p)):
			return invalid("the key or tag %.80q starts with %q, which is kept for lockstep's own keys",
				name, p)
		}
	}
	return nil
}

func (p prefix) checkRead(keys, tags []string) error {
	if len(tags) > maxTags {
		return invalid("a read has %d tags; the limit is %d", len(tags), maxTags)
	}
	for _, tag := range tags {
		if slices.Contains(keys, tag) {
			return invalid("%.80q is both a key and its tag; give the tag another name", tag)
		}
	}
	if err := p.check(keys); err != nil {
		return err
	}
	return p.check(tags)
}

// distinct returns a copy of names that has each once, in the order of their first places.
func distinct(names []string) []string {
	seen := make(map[string]bool, len(names))
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		repeated := seen[name]
		seen[name] = true
		return repeated
	})
}
