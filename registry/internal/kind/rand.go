package kind

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/mini-apiserver/mini-apiserver/storage"
)

// Rand is the source of all that a cluster picks by chance: generated names, uids, addresses and ports.
// A nil Rand is truly random.
//
// A seeded one has a stream for each purpose and object, so what an object gets does not depend on how
// its write interleaves with those of others.
type Rand struct {
	seed string

	mu    sync.Mutex
	draws map[string]int
}

// NewRand returns nil for the seed zero. The revision at the start is mixed in, so that an object that is made
// again after a restart does not get the uid of its predecessor.
func NewRand(seed uint64, revision int64) *Rand {
	if seed == 0 {
		return nil
	}
	return &Rand{seed: fmt.Sprint(seed, revision), draws: map[string]int{}}
}

// For returns the next generator for a purpose and an object.
func (r *Rand) For(purpose string, key storage.Key) *rand.Rand {
	if r == nil {
		return rand.New(globalSource{})
	}
	stream := fmt.Sprintf("%s %s %q", r.seed, purpose, key)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.draws[stream]++
	return rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, stream, r.draws[stream]))))
}

type globalSource struct{}

func (globalSource) Uint64() uint64 { return rand.Uint64() }

// UID returns a version 4 UUID.
func (r *Rand) UID(key storage.Key) types.UID {
	source := r.For("uid", key)
	high, low := source.Uint64(), source.Uint64()
	return types.UID(fmt.Sprintf("%08x-%04x-4%03x-%04x-%012x",
		high>>32, high>>16&0xffff, high&0xfff, 0x8000|low>>50, low&(1<<48-1)))
}

// GenerateName returns key.Name, as a prefix, with five characters that spell no word.
func (r *Rand) GenerateName(key storage.Key) string {
	const alphabet, maxNameLength, suffixLength = "bcdfghjklmnpqrstvwxz2456789", 63, 5
	source := r.For("name", key)
	name := []byte(key.Name[:min(len(key.Name), maxNameLength-suffixLength)])
	for range suffixLength {
		name = append(name, alphabet[source.IntN(len(alphabet))])
	}
	return string(name)
}
