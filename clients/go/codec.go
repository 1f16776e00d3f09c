package lockstep

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// A Codec turns values into payloads and back. It must be safe for concurrent use.
type Codec interface {
	Marshal(value any) ([]byte, error)
	// Unmarshal is given a pointer to a zero value. It may keep the payload.
	Unmarshal(payload []byte, into any) error
}

// JSON is the default codec, by encoding/json.
type JSON struct{}

// Marshal implements [Codec].
func (JSON) Marshal(value any) ([]byte, error) { return json.Marshal(value) }

// Unmarshal implements [Codec].
func (JSON) Unmarshal(payload []byte, into any) error { return json.Unmarshal(payload, into) }

// Raw is the codec that stores a string or a []byte as its bytes.
type Raw struct{}

// Marshal implements [Codec].
func (Raw) Marshal(value any) ([]byte, error) {
	switch value := value.(type) {
	case string:
		return []byte(value), nil
	case []byte:
		return bytes.Clone(value), nil
	}
	return nil, fmt.Errorf("the Raw codec takes a string or a []byte, not %T", value)
}

// Unmarshal implements [Codec].
func (Raw) Unmarshal(payload []byte, into any) error {
	switch into := into.(type) {
	case *string:
		*into = string(payload)
	case *[]byte:
		*into = payload
	default:
		return fmt.Errorf("the Raw codec fills a *string or a *[]byte, not %T", into)
	}
	return nil
}
