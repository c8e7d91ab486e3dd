package services

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"strconv"
	"strings"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// A key in one of these resources is an address or a port that is allocated to a Service. Its name is the number in
// hexadecimal of a fixed width, so that allocations are stored in numerical order and a gap is found by walking them.
const (
	allocatedAddresses = kind.PrivatePrefix + "serviceaddresses"
	allocatedPorts     = kind.PrivatePrefix + "nodeports"
)

func addressKey(address netip.Addr) storage.Key {
	return storage.Key{Resource: allocatedAddresses, Name: fmt.Sprintf("%x", address.As16())}
}

func portKey(port int32) storage.Key { return pool{resource: allocatedPorts}.key(uint64(port)) }

// pool is the numbers, from first to last, that the server may hand out unasked.
type pool struct {
	resource string
	// prefix is the upper half of an address's name: of a wider IPv6 range, only the first /64 is drawn from.
	prefix      string
	first, last uint64
	// spared is how many of the lowest numbers go last, because they are the ones that people pick by hand.
	spared uint64
}

func addressPool(serviceRange netip.Prefix) pool {
	network := serviceRange.Masked().Addr().As16()
	base := binary.BigEndian.Uint64(network[8:])
	hosts := uint64(math.MaxUint64) >> max(0, 64-(serviceRange.Addr().BitLen()-serviceRange.Bits()))
	// The network's own address is no host's, and the next is for the API's Service.
	p := pool{resource: allocatedAddresses, prefix: fmt.Sprintf("%x", network[:8]), first: base + 2, last: base + hosts}
	if serviceRange.Addr().Is4() {
		p.last-- // the broadcast address
	}
	p.spared = min(max(16, hosts/16+1), 256)
	return p
}

// addressAt returns the address that a number of the range's pool stands for.
func addressAt(serviceRange netip.Prefix, number uint64) netip.Addr {
	bytes := serviceRange.Masked().Addr().As16()
	binary.BigEndian.PutUint64(bytes[8:], number)
	return netip.AddrFrom16(bytes).Unmap()
}

func portPool(ports utilnet.PortRange) pool {
	first, size := uint64(ports.Base), uint64(ports.Size)
	return pool{resource: allocatedPorts, first: first, last: first + size - 1, spared: min(max(16, size/32), 128)}
}

func (p pool) key(number uint64) storage.Key {
	return storage.Key{Resource: p.resource, Name: fmt.Sprintf("%s%016x", p.prefix, number)}
}

// draw returns a number that is neither allocated in the store nor excluded. It starts at random, so that
// concurrent writers seldom want the same one.
func (p pool) draw(store *storage.Store, random *rand.Rand, excluded func(storage.Key) bool) (uint64, bool) {
	if p.first > p.last {
		return 0, false
	}
	low := p.first
	if p.last-p.first >= p.spared {
		low += p.spared
	}
	start := low + random.Uint64N(p.last-low+1)
	if key := p.key(start); store.Get(key) == nil && !excluded(key) {
		return start, true
	}
	allocated := store.View(storage.Range{Resource: p.resource})
	for _, span := range [][2]uint64{{start, p.last}, {low, start}, {p.first, low}} {
		for from, last := span[0], span[1]; ; {
			number, ok := p.firstGap(allocated, from, last)
			if ok && !excluded(p.key(number)) {
				return number, true
			}
			if !ok || number == last {
				break
			}
			from = number + 1
		}
	}
	return 0, false
}

func (p pool) firstGap(allocated storage.View, from, last uint64) (uint64, bool) {
	for record := range allocated.After(p.key(from - 1)) {
		digits, ours := strings.CutPrefix(record.Name, p.prefix)
		if number, err := strconv.ParseUint(digits, 16, 64); !ours || err != nil || number != from {
			break
		}
		if from == last {
			return 0, false
		}
		from++
	}
	return from, true
}
