package storage

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
	"time"
)

const snapshotMagic = "mini-apiserver snapshot\n"

var errNotSnapshot = errors.New("it is not a mini-apiserver snapshot")

// Snapshot is all that a store holds at one revision.
type Snapshot struct {
	Revision int64
	Records  []*Record
}

type snapshotHeader struct{ Format, Revision, Records int64 }

type recordSizes struct{ Key, Value uint32 }

// Encode writes the snapshot in the form that [SaveSnapshot] and [ReadSnapshot] read.
func (s Snapshot) Encode(w io.Writer) error {
	digest := sha256.New()
	// A bufio.Writer keeps its first error, and returns it from every later call.
	out := bufio.NewWriterSize(io.MultiWriter(w, digest), 64<<10)
	_, _ = out.WriteString(snapshotMagic)
	_ = binary.Write(out, binary.BigEndian, snapshotHeader{formatVersion, s.Revision, int64(len(s.Records))})
	for _, record := range s.sorted() {
		e := encodeRecord(record)
		_ = binary.Write(out, binary.BigEndian, recordSizes{uint32(len(e.key)), uint32(len(e.value))})
		_, _ = out.Write(e.key)
		if _, err := out.Write(e.value); err != nil {
			return err
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}
	_, err := w.Write(digest.Sum(nil))
	return err
}

// sorted returns the records in the order of their paths, which is their order in files.
func (s Snapshot) sorted() []*Record {
	return slices.SortedFunc(slices.Values(s.Records), func(a, b *Record) int {
		if a.Resource != b.Resource {
			return strings.Compare(a.Resource+"/", b.Resource+"/")
		}
		return compareKeys(a.Key, b.Key)
	})
}

// RestoredRevision returns the revision at which data saved at the given one is restored.
//
// It must exceed whatever a client has seen since the save, also after an earlier restore of the same snapshot,
// which rules out a fixed jump. No store commits once a microsecond, so the clock in microseconds is ahead of
// them all, and it stays below 2^53 for clients that read numbers as floats.
func RestoredRevision(saved int64) int64 {
	if now := time.Now().UnixMicro(); now > saved {
		return now
	}
	const jumpWhenTheClockIsBehind = 1_000_000_000
	return saved + jumpWhenTheClockIsBehind
}

// decodeSnapshot reads r to its end. It takes memory for the bytes that arrive, never for those that are announced.
func decodeSnapshot(r io.Reader) (snapshot Snapshot, err error) {
	defer func() {
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = errors.New("it is cut short")
		}
	}()
	buffered, digest := bufio.NewReaderSize(r, 64<<10), sha256.New()
	in := io.TeeReader(buffered, digest)
	if err := readMagic(in); err != nil {
		return Snapshot{}, err
	}
	var header snapshotHeader
	if err := binary.Read(in, binary.BigEndian, &header); err != nil {
		return Snapshot{}, err
	}
	if err := checkFormat(header.Format); err != nil {
		return Snapshot{}, err
	}
	snapshot.Revision = header.Revision
	var scratch bytes.Buffer
	for range header.Records {
		record, err := readRecord(in, &scratch)
		if err != nil {
			return Snapshot{}, err
		}
		snapshot.Records = append(snapshot.Records, record)
	}
	trailer, err := io.ReadAll(io.LimitReader(buffered, sha256.Size+1))
	switch {
	case err != nil:
		return Snapshot{}, err
	case len(trailer) < sha256.Size:
		return Snapshot{}, io.ErrUnexpectedEOF
	case !bytes.Equal(trailer, digest.Sum(nil)):
		return Snapshot{}, errors.New("it is damaged: its checksum does not match")
	default:
		return snapshot, nil
	}
}

func readMagic(r io.Reader) error {
	magic, err := io.ReadAll(io.LimitReader(r, int64(len(snapshotMagic))))
	if err == nil && string(magic) != snapshotMagic {
		return errNotSnapshot
	}
	return err
}

func readRecord(r io.Reader, scratch *bytes.Buffer) (*Record, error) {
	var sizes recordSizes
	if err := binary.Read(r, binary.BigEndian, &sizes); err != nil {
		return nil, err
	}
	scratch.Reset()
	if _, err := io.CopyN(scratch, r, int64(sizes.Key)+int64(sizes.Value)); err != nil {
		return nil, err
	}
	return encodedRecord{scratch.Bytes()[:sizes.Key], scratch.Bytes()[sizes.Key:]}.decode()
}
