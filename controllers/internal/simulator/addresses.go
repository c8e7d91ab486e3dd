package simulator

import (
	"fmt"
	"net/netip"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// addresses hands out pod IPs. It learns those in use from the pods themselves.
type addresses struct {
	mu    sync.Mutex
	ofPod map[types.UID]string
	held  map[string]bool
	// last is each node's latest offset. Addresses are assigned round-robin, so that none is reused at once.
	last map[int]int
}

func newAddresses() *addresses {
	return &addresses{ofPod: map[types.UID]string{}, held: map[string]bool{}, last: map[int]int{}}
}

func (a *addresses) observe(old, pod *corev1.Pod) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if pod != nil && !apiutil.IsPodTerminal(pod) {
		if ip := pod.Status.PodIP; ip != "" {
			a.ofPod[pod.UID] = ip
			a.held[ip] = true
		}
	} else if old != nil {
		a.release(old.UID)
	}
}

func (a *addresses) release(uid types.UID) {
	delete(a.held, a.ofPod[uid])
	delete(a.ofPod, uid)
}

// cancel gives back the address of a pod whose status could not be written.
func (a *addresses) cancel(uid types.UID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.release(uid)
}

// nodeAddress returns the InternalIP of the node with a number.
func nodeAddress(number int) string {
	return fmt.Sprintf("172.18.%d.%d", (number+1)>>8, (number+1)&0xFF)
}

// podAddress returns an address in a node's pod CIDR. Offset zero is the network address.
func podAddress(number, offset int) netip.Addr {
	n := (number-1)<<podHostBits + offset
	return netip.AddrFrom4([4]byte{10, byte(128 + n>>16), byte(n >> 8), byte(n)})
}

// assign returns "" if the node has no address left.
func (a *addresses) assign(uid types.UID, node int) string {
	const first, usable = 2, 1<<podHostBits - 3 // less the network, gateway and broadcast addresses
	a.mu.Lock()
	defer a.mu.Unlock()
	for tries := 0; a.ofPod[uid] == "" && tries < usable; tries++ {
		ip := podAddress(node, first+a.last[node]%usable).String()
		a.last[node]++
		if !a.held[ip] {
			a.ofPod[uid] = ip
			a.held[ip] = true
		}
	}
	return a.ofPod[uid]
}
