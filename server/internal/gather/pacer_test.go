package gather

import (
	"bytes"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyARunOfWindowUpdatesDelaysARead(t *testing.T) {
	record := func(frames int) []byte {
		return append([]byte{23, 3, 3, 0, byte(frames + 17)}, make([]byte, frames+17)...)
	}
	update, request := record(13), record(40)
	synctest.Test(t, func(t *testing.T) {
		var sent bytes.Buffer
		p, room := pacer{from: &sent}, make([]byte, 20*len(update))
		expect := func(times int, data []byte, want time.Duration) {
			t.Helper()
			began := time.Now()
			for range times {
				sent.Write(data)
				if n, err := p.Read(room); err != nil || !bytes.Equal(room[:n], data) {
					t.Fatalf("read %d of %d bytes: %v", n, len(data), err)
				}
			}
			if got := time.Since(began); got != want {
				t.Errorf("the reads took %v, want %v", got, want)
			}
		}
		expect(100, request, 0)
		expect(100, slices.Concat(update, request), 0)
		expect(100, bytes.Repeat(update, 20), 0) // more may be waiting
		expect(quietAfter, update, 0)
		expect(3, slices.Concat(update, record(26)), 3*pause)
		expect(100, request, pause)
	})
}
