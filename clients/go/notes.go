package lockstep

import (
	"container/list"
	"slices"
	"strings"
	"sync"
)

const (
	maxNoteBytes = 16 << 20
	bytesPerName = 128
)

// A note says that a key had a token, no intent and these stamps by a certain moment.
type note struct {
	key, token string
	stamps     []stamp
	noted      Moment
}

func (n note) size() int {
	size := bytesPerName + len(n.key)
	for _, stamp := range n.stamps {
		size += bytesPerName + len(stamp.tag)
	}
	return size
}

// notes forgets the oldest when it is full. The zero value is empty.
type notes struct {
	mutex sync.Mutex
	byKey map[string]*list.Element
	byAge list.List
	size  int
}

// find returns the key's note, with the stamps of just these tags, if it has the token and them all.
func (n *notes) find(key, token string, tags []string) (note, bool) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	element := n.byKey[key]
	if element == nil {
		return note{}, false
	}
	found := element.Value.(note)
	found.stamps = slices.DeleteFunc(slices.Clone(found.stamps), func(s stamp) bool {
		return !slices.Contains(tags, s.tag)
	})
	return found, found.token == token && hasTags(found.stamps, tags)
}

func (n *notes) put(added note) {
	added.token = strings.Clone(added.token) // Or it would keep the whole stale entry in memory.
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.byKey == nil {
		n.byKey = map[string]*list.Element{}
	}
	if last := n.byKey[added.key]; last != nil {
		n.remove(last)
	}
	n.byKey[added.key] = n.byAge.PushBack(added)
	for n.size += added.size(); n.size > maxNoteBytes; {
		n.remove(n.byAge.Front())
	}
}

func (n *notes) forget(key, token string) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if element := n.byKey[key]; element != nil && element.Value.(note).token == token {
		n.remove(element)
	}
}

func (n *notes) remove(element *list.Element) {
	removed := n.byAge.Remove(element).(note)
	delete(n.byKey, removed.key)
	n.size -= removed.size()
}
