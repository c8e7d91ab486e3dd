package gather

import (
	"encoding/binary"
	"io"
	"time"
)

const (
	// quietAfter is the number of reads in a row with only window updates, after which those are left to pile up.
	quietAfter = 8
	// pause is for how long. It is the most by which the request that ends such a run is delayed.
	pause = 2 * time.Millisecond
	// pileBytes is more than the updates of one pause take.
	pileBytes = 16 << 10
)

// pacer reads seldom from a client that is only working through a long response. Go's client sends a window update
// for every 4 KiB, and being woken for each is nine tenths of what an informer's first sync would cost the server.
type pacer struct {
	from    io.Reader
	updates int
}

func (p *pacer) Read(into []byte) (int, error) {
	if p.updates >= quietAfter {
		wakeAt(p.from, pileBytes)
		time.Sleep(pause)
		wakeAt(p.from, 1)
	}
	n, err := p.from.Read(into)
	if n < len(into) && areWindowUpdates(into[:n]) {
		p.updates++
	} else {
		p.updates = 0
	}
	return n, err
}

// areWindowUpdates goes by the lengths of TLS 1.3 records, which are all that can be seen of them here.
// A mistake costs only a pause, or a wake-up.
func areWindowUpdates(records []byte) bool {
	const header, seal, update = 5, 17, 13
	if len(records) < header {
		return false
	}
	for len(records) >= header {
		length := int(binary.BigEndian.Uint16(records[header-2:]))
		if length != seal+update && length != seal+2*update { // of the stream, of the connection, or of both
			return false
		}
		records = records[min(header+length, len(records)):]
	}
	return true
}
