package guard

import (
	"encoding/binary"
	"errors"
	"math"
	"net"

	"golang.org/x/sys/unix"
)

// These are the messages of sock_diag(7). It finds one socket by its hash, where /proc/net/tcp would list them all
// for each connection.
type (
	socketID struct {
		SourcePort, DestinationPort [2]byte
		Source, Destination         [16]byte
		Interface                   uint32
		Cookie                      uint64
	}
	diagRequest struct {
		Header           unix.NlMsghdr
		Family, Protocol uint8
		_                uint16
		States           uint32
		ID               socketID
	}
	diagResponse struct {
		Header     unix.NlMsghdr
		_          [4]byte
		ID         socketID
		_          [3]uint32
		UID, Inode uint32
	}
)

// socketUID returns the owner of this machine's TCP socket that is connected from one address to another.
func socketUID(from, to net.Addr) (int, error) {
	source, destination := from.(*net.TCPAddr), to.(*net.TCPAddr)
	request := diagRequest{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, States: math.MaxUint32}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if source.IP.To4() != nil {
		request.Family = unix.AF_INET
	}
	request.ID.Cookie = math.MaxUint64 // any
	copy(request.ID.Source[:], source.AddrPort().Addr().Unmap().AsSlice())
	copy(request.ID.Destination[:], destination.AddrPort().Addr().Unmap().AsSlice())
	binary.BigEndian.PutUint16(request.ID.SourcePort[:], uint16(source.Port))
	binary.BigEndian.PutUint16(request.ID.DestinationPort[:], uint16(destination.Port))

	response, err := askKernel(request)
	if err != nil {
		return 0, err
	}
	// A socket that is closed shows as root's, without an inode. For one that is gone, a listener on its port shows.
	if response.Header.Type != unix.SOCK_DIAG_BY_FAMILY || response.Inode == 0 ||
		response.ID.DestinationPort != request.ID.DestinationPort {
		return 0, errors.New("no process of this machine holds the connection")
	}
	return int(response.UID), nil
}

func askKernel(request diagRequest) (response diagResponse, err error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return response, err
	}
	defer func() { _ = unix.Close(fd) }()
	message, err := binary.Append(nil, binary.NativeEndian, request)
	if err != nil {
		return response, err
	}
	if err := unix.Sendto(fd, message, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return response, err
	}
	message = make([]byte, binary.Size(response))
	if _, err := unix.Read(fd, message); err != nil {
		return response, err
	}
	_, err = binary.Decode(message, binary.NativeEndian, &response)
	return response, err
}
