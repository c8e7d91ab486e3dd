// Package boltcheck tells whether a file is safe to hand to bbolt.
//
// bbolt trusts its pages. On a damaged one it faults, loops, or panics in a goroutine of its own, where nobody
// can recover. So [Verify] first walks the same pages with plain reads and checked bounds.
package boltcheck

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"io"
	"slices"
)

// Sizes and flags of version 2 of bbolt's format, whose numbers are in the machine's byte order.
const (
	metaPages        = 2
	pageHeaderSize   = 16 // id, flags, count of elements, count of further pages
	elementSize      = 16
	bucketHeaderSize = 16 // root page, sequence
	metaSize         = 64 // its last 8 bytes are a checksum
	branchPage       = 0x01
	leafPage         = 0x02
	bucketElement    = 0x01
)

func number16(data []byte) uint64 { return uint64(binary.NativeEndian.Uint16(data)) }
func number32(data []byte) uint64 { return uint64(binary.NativeEndian.Uint32(data)) }
func number64(data []byte) uint64 { return binary.NativeEndian.Uint64(data) }

// Verify checks the structure of a file of the given size. It knows nothing of what the keys and values mean.
func Verify(file io.ReaderAt, size int64, pageSize int) error {
	w := walker{file: file, pageSize: uint64(pageSize)}
	root, pages, err := w.latestMeta()
	if err != nil {
		return err
	}
	if pages > uint64(size)/w.pageSize {
		return fmt.Errorf("it is cut short: %d bytes of %d", size, pages*w.pageSize)
	}
	w.seen = make([]bool, pages)
	return w.tree(root, keyRange{})
}

type walker struct {
	file     io.ReaderAt
	pageSize uint64
	seen     []bool
	spare    [][]byte // buffers of pages that are done with
}

// keyRange is what a branch says of a child: its first key, and the first key after it. Nil says nothing.
type keyRange struct{ first, end []byte }

type element struct {
	key    []byte
	child  uint64 // in a branch
	bucket []byte // in a leaf, if the value is a bucket
}

func damaged(page uint64) error { return fmt.Errorf("page %d is damaged", page) }

// latestMeta wants both meta pages whole. bbolt makes do with either, and so would drop the last commit unsaid.
func (w *walker) latestMeta() (root, pages uint64, err error) {
	var latest uint64
	meta := make([]byte, metaSize)
	for id := range uint64(metaPages) {
		if _, err := w.file.ReadAt(meta, int64(id*w.pageSize+pageHeaderSize)); err != nil {
			return 0, 0, err
		}
		sum := fnv.New64a()
		sum.Write(meta[:metaSize-8])
		if sum.Sum64() != number64(meta[metaSize-8:]) {
			return 0, 0, damaged(id)
		}
		if transaction := number64(meta[48:]); id == 0 || transaction > latest {
			latest, root, pages = transaction, number64(meta[16:]), number64(meta[40:])
		}
	}
	return root, pages, nil
}

func (w *walker) tree(id uint64, keys keyRange) error {
	page, err := w.read(id)
	if err != nil {
		return err
	}
	defer func() { w.spare = append(w.spare, page) }()
	elements, ok := parse(page, keys)
	if !ok {
		return damaged(id)
	}
	for i, e := range elements {
		if number16(page[8:]) == branchPage {
			below := keyRange{e.key, keys.end}
			if i+1 < len(elements) {
				below.end = elements[i+1].key
			}
			err = w.tree(e.child, below)
		} else if e.bucket != nil {
			err = w.bucket(id, e.bucket)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// bucket checks a bucket that is listed in the given page. A small one has its only leaf inline.
func (w *walker) bucket(page uint64, value []byte) error {
	if root := number64(value); root != 0 {
		return w.tree(root, keyRange{})
	}
	inline := value[bucketHeaderSize:]
	elements, ok := parse(inline, keyRange{})
	if !ok || number16(inline[8:]) != leafPage || slices.ContainsFunc(elements, func(e element) bool { return e.bucket != nil }) {
		return damaged(page)
	}
	return nil
}

// read returns a page with those that it runs on into. No page can be read twice, so every walk ends.
func (w *walker) read(id uint64) ([]byte, error) {
	if id < metaPages || id >= uint64(len(w.seen)) {
		return nil, fmt.Errorf("a reference to page %d is damaged", id)
	}
	var page []byte
	if last := len(w.spare) - 1; last >= 0 {
		page, w.spare = w.spare[last][:0], w.spare[:last]
	}
	for next, count := id, uint64(1); count > 0; {
		if next+count > uint64(len(w.seen)) || slices.Contains(w.seen[next:next+count], true) {
			return nil, damaged(id)
		}
		start, length := len(page), int(count*w.pageSize)
		page = slices.Grow(page, length)[:start+length]
		if _, err := w.file.ReadAt(page[start:], int64(next*w.pageSize)); err != nil {
			return nil, err
		}
		for range count {
			w.seen[next] = true
			next++
		}
		if number64(page) != id {
			return nil, damaged(id)
		}
		count = id + 1 + number32(page[12:]) - next
	}
	return page, nil
}

// parse returns the elements of a branch or leaf, if they lie within it and their keys rise within the range.
func parse(page []byte, keys keyRange) (elements []element, ok bool) {
	if len(page) < pageHeaderSize {
		return nil, false
	}
	flags, count := number16(page[8:]), number16(page[10:])
	if flags != branchPage && flags != leafPage || pageHeaderSize+count*elementSize > uint64(len(page)) {
		return nil, false
	}
	if count == 0 {
		return nil, flags == leafPage && keys.first == nil
	}
	elements = make([]element, count)
	var previous []byte
	for i := range elements {
		e, ok := parseElement(page[pageHeaderSize+i*elementSize:], flags)
		if !ok || bytes.Compare(e.key, previous) <= 0 {
			return nil, false
		}
		elements[i], previous = e, e.key
	}
	return elements, (keys.first == nil || bytes.Equal(keys.first, elements[0].key)) &&
		(keys.end == nil || bytes.Compare(previous, keys.end) < 0)
}

// parseElement reads the element at the start of data, from where its offset counts.
func parseElement(data []byte, pageFlags uint64) (e element, ok bool) {
	var flags, offset, keySize, valueSize uint64
	if pageFlags == branchPage {
		offset, keySize, e.child = number32(data), number32(data[4:]), number64(data[8:])
	} else {
		flags, offset, keySize, valueSize = number32(data), number32(data[4:]), number32(data[8:]), number32(data[12:])
	}
	if offset+keySize+valueSize > uint64(len(data)) {
		return e, false
	}
	e.key = data[offset:][:keySize]
	if flags&bucketElement != 0 {
		e.bucket = data[offset+keySize:][:valueSize]
		return e, valueSize >= bucketHeaderSize
	}
	return e, true
}
