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

	"github.com/mini-apiserver/mini-apiserver/storage/internal/convention"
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
	type placed struct {
		path   string
		record *Record
	}
	places := make([]placed, len(s.Records))
	for i, record := range s.Records {
		places[i] = placed{convention.Key(record.Key).Path(), record}
	}
	slices.SortFunc(places, func(a, b placed) int { return strings.Compare(a.path, b.path) })
	records := make([]*Record, len(places))
	for i, place := range places {
		records[i] = place.record
	}
	return records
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
