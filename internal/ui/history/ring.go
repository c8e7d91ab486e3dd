package history

// ring keeps the newest items that fit in a number of bytes.
type ring[T interface{ size() int }] struct {
	items        []T
	bytes, limit int
	hasDropped   bool
}

func (r *ring[T]) add(item T) {
	r.items = append(r.items, item)
	r.bytes += item.size()
	for r.bytes > r.limit && len(r.items) > 1 {
		r.bytes -= r.items[0].size()
		clear(r.items[:1])
		r.items, r.hasDropped = r.items[1:], true
	}
}
