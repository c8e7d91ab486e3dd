package bounds

import "google.golang.org/protobuf/encoding/protowire"

// Protobuf is [JSON] for a message. The entries of a map count as items.
func Protobuf(message []byte, decode Decoder) error {
	s := survey{document: message}
	if err := s.passMessage(0, len(message), 1); err != nil {
		return err
	}
	return s.checkQuantities(decode)
}

// passMessage has no schema, so it reads every text as a message too, as far as that goes.
func (s *survey) passMessage(at, end, depth int) error {
	seen := map[protowire.Number]bool{}
	for at < end {
		// Varints are read as leniently as the generated decoders do, or padding one would end the pass early.
		tag, rest := varint(s.document[at:end])
		number, size := protowire.Number(tag>>3), uint64(0)
		switch protowire.Type(tag & 7) {
		case protowire.VarintType:
			_, rest = varint(rest)
		case protowire.Fixed32Type:
			size = 4
		case protowire.Fixed64Type:
			size = 8
		case protowire.BytesType:
			size, rest = varint(rest)
		case protowire.StartGroupType, protowire.EndGroupType:
		default:
			return nil
		}
		if number <= 0 || size > uint64(len(rest)) {
			return nil
		}
		start := end - len(rest)
		if at = start + int(size); protowire.Type(tag&7) != protowire.BytesType {
			continue
		}
		if seen[number] {
			s.items++
		}
		seen[number] = true
		if err := s.check(depth); err != nil {
			return err
		}
		if isEnormous(s.document[start:at]) {
			s.mask(start, 'x')
		}
		if err := s.passMessage(start, at, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func varint(data []byte) (value uint64, rest []byte) {
	for i, b := range data {
		if value |= uint64(b&0x7f) << (7 * i); b < 0x80 {
			return value, data[i+1:]
		}
	}
	return value, nil
}
