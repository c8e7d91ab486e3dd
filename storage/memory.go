package storage

// NewMemory returns a backend that starts with the given contents and keeps nothing once it is closed.
// Backends made from one snapshot share its records and are independent all the same.
func NewMemory(contents Snapshot) Backend { return &local{persister: memory{contents}} }

// memory saves nothing, because the store that it feeds holds every record already.
type memory struct{ initial Snapshot }

func (m memory) load() Snapshot                  { return m.initial }
func (memory) health() error                     { return nil }
func (memory) save(int64, map[Key]*Record) error { return nil }
func (memory) close() error                      { return nil }
