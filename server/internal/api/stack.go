package api

// growStack gives a write the stack that it will need, while that is cheap. Each HTTP/2 request has a new goroutine,
// whose stack would otherwise be copied again and again, and from deep inside a decoder.
//
//go:noinline
func growStack(at int) byte {
	var room [20 << 10]byte
	room[at] = 1 // or the compiler would leave it out
	return room[0]
}
