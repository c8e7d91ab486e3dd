package storage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
)

// docs/storage.md describes the formats. Data files and snapshots share their version and their records.
const (
	formatVersion    = 1
	checksumSize     = 4
	recordHeaderSize = checksumSize + 8 // and the revision
)

var errForeign = errors.New("it is not a mini-apiserver data file or snapshot")

func checkFormat(format int64) error {
	if format != formatVersion {
		return fmt.Errorf("it has format %d, and this release reads format %d", format, formatVersion)
	}
	return nil
}

// encodedRecord is a record as files hold it. A deletion has no value.
type encodedRecord struct{ key, value []byte }

func encodeRecord(record *Record) encodedRecord {
	e := encodedRecord{key: []byte(record.Path())}
	if record.Value != nil {
		e.value = make([]byte, recordHeaderSize+len(record.Value))
		binary.BigEndian.PutUint64(e.value[checksumSize:], uint64(record.Revision))
		copy(e.value[recordHeaderSize:], record.Value)
		binary.BigEndian.PutUint32(e.value, e.computeChecksum())
	}
	return e
}

func encodeRecords(records iter.Seq[*Record]) (encoded []encodedRecord) {
	for record := range records {
		encoded = append(encoded, encodeRecord(record))
	}
	return encoded
}

// decode returns a record that shares no memory with e.
func (e encodedRecord) decode() (*Record, error) {
	key, ok := ParsePath(string(e.key))
	if !ok || len(e.value) < recordHeaderSize || e.checksum() != e.computeChecksum() {
		// The key goes unnamed: a damaged one can lie within a value, which may be a secret.
		return nil, errors.New("a record is damaged")
	}
	return &Record{
		Key:      key,
		Revision: int64(binary.BigEndian.Uint64(e.value[checksumSize:])),
		Value:    bytes.Clone(e.value[recordHeaderSize:]),
	}, nil
}

// checksum returns the checksum that the value carries, or zero for a deletion.
func (e encodedRecord) checksum() uint32 {
	if e.value == nil {
		return 0
	}
	return binary.BigEndian.Uint32(e.value)
}

func (e encodedRecord) computeChecksum() uint32 {
	return crc32.Update(crc32.ChecksumIEEE(e.key), crc32.IEEETable, e.value[checksumSize:])
}
