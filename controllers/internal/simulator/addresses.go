package simulator

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

const (
	// ownNodeCIDR has the addresses of users' Nodes that lack one.
	ownNodeCIDR = "172.19.0.0/16"
	// sharedPodCIDR has those of pods whose Node has no pod CIDR.
	sharedPodCIDR = "100.64.0.0/10"
)

// addresses hands out the IPs of pods and nodes. It learns those in use from the objects themselves.
type addresses struct {
	mu     sync.Mutex
	byUID  map[types.UID]string
	held   map[string]bool
	cursor map[netip.Prefix]int // addresses are assigned round-robin, so that none is reused at once
}

func newAddresses() *addresses {
	return &addresses{byUID: map[types.UID]string{}, held: map[string]bool{}, cursor: map[netip.Prefix]int{}}
}

// hold records an object's address, if it has one.
func (a *addresses) hold(uid types.UID, ip string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if ip != "" {
		a.byUID[uid] = ip
		a.held[ip] = true
	}
}

func (a *addresses) release(uid types.UID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.held, a.byUID[uid])
	delete(a.byUID, uid)
}

// assign returns "" if the CIDR has no address left, or is invalid.
func (a *addresses) assign(uid types.UID, cidr string) string {
	prefix, err := netip.ParsePrefix(cidr)
	if err != nil {
		return ""
	}
	const first = 2 // after the network and the gateway
	usable := 1<<min(prefix.Addr().BitLen()-prefix.Bits(), 24) - first - 1
	a.mu.Lock()
	defer a.mu.Unlock()
	for tries := 0; a.byUID[uid] == "" && tries < usable; tries++ {
		ip := offsetAddress(prefix.Masked().Addr(), first+a.cursor[prefix]%usable).String()
		a.cursor[prefix]++
		if !a.held[ip] {
			a.byUID[uid] = ip
			a.held[ip] = true
		}
	}
	return a.byUID[uid]
}

func offsetAddress(base netip.Addr, offset int) netip.Addr {
	bytes := base.AsSlice()
	tail := bytes[len(bytes)-4:]
	binary.BigEndian.PutUint32(tail, binary.BigEndian.Uint32(tail)+uint32(offset))
	address, _ := netip.AddrFromSlice(bytes) // its length is that of an address
	return address
}

// numberedAddresses returns the InternalIP and the pod CIDR of the node with a number.
func numberedAddresses(number int) (ip, podCIDR string) {
	network := offsetAddress(netip.AddrFrom4([4]byte{10, 128}), (number-1)<<podHostBits)
	return fmt.Sprintf("172.18.%d.%d", (number+1)>>8, (number+1)&0xFF), netip.PrefixFrom(network, 32-podHostBits).String()
}

func internalIP(node *corev1.Node) string {
	isInternal := func(address corev1.NodeAddress) bool { return address.Type == corev1.NodeInternalIP }
	return apiutil.Deref(apiutil.Find(node.Status.Addresses, isInternal)).Address
}
