package etcd

import (
	"bytes"
	"compress/gzip"
	"io"
)

const (
	// maxPlainBytes is just under etcd's default limit on a request. JSON's escapes can take a valid object far beyond.
	maxPlainBytes = 1_500_000
	gzipMagic     = "\x1f\x8b"
)

// encodeValue compresses a value that is too large, or that would pass for a compressed one. JSON never would.
func encodeValue(value []byte) string {
	if len(value) <= maxPlainBytes && !bytes.HasPrefix(value, []byte(gzipMagic)) {
		return string(value)
	}
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, _ = writer.Write(value) // Writes to a buffer do not fail.
	_ = writer.Close()
	return compressed.String()
}

// decodeValue never returns nil, which would mean a deletion. A damaged value is returned as it is,
// so that, like damaged JSON, it fails the reads of its own object and not the whole feed.
func decodeValue(stored []byte) []byte {
	if stored == nil {
		return []byte{}
	}
	if !bytes.HasPrefix(stored, []byte(gzipMagic)) {
		return stored
	}
	reader, err := gzip.NewReader(bytes.NewReader(stored))
	if err != nil {
		return stored
	}
	value, err := io.ReadAll(reader)
	if err != nil {
		return stored
	}
	return value
}
