package bounds

import (
	"bytes"

	"github.com/tidwall/gjson"
)

// JSON says which limit a document exceeds, if any. Faults of syntax are left to whoever decodes it next.
func JSON(document []byte, decode Decoder) error {
	s := survey{document: document, hasQuantities: decode != nil}
	if _, err := s.passJSON(); err != nil {
		return err
	}
	return s.checkQuantities(decode)
}

// LongestList returns the number of items in the longest list of a document that [JSON] accepts.
func LongestList(document []byte) int {
	s := survey{document: document}
	longest, _ := s.passJSON()
	return longest
}

// passJSON looks only at brackets, commas and the ends of scalars, because every write pays for it.
func (s *survey) passJSON() (longestList int, err error) {
	var lengths [maxDepth + 2]int32 // of what is open at each depth, and zero for an object
	depth := 0
	for i := 0; i < len(s.document); i++ {
		switch c := s.document[i]; c {
		case '"':
			i = s.passString(i)
			continue
		case '-', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9':
			if s.hasQuantities {
				i = s.passNumber(i)
			}
			continue
		case '{':
			depth++
			lengths[depth] = 0
		case '[':
			depth++
			lengths[depth] = 1
			s.items++
		case ',':
			if lengths[depth] > 0 {
				lengths[depth]++
				s.items++
			}
		case '}', ']':
			longestList, depth = max(longestList, int(lengths[depth])), max(depth-1, 0)
		}
		if depth > maxDepth || s.items > maxItems {
			break
		}
	}
	return longestList, s.check(depth)
}

// passString returns the place of the quote that closes the one at start.
func (s *survey) passString(start int) int {
	end, hasEscapes := start+1, false
	for ; end < len(s.document) && s.document[end] != '"'; end++ {
		if s.document[end] == '\\' {
			end, hasEscapes = end+1, true
		}
	}
	if end >= len(s.document) || !s.hasQuantities {
		return end
	}
	text := s.document[start+1 : end]
	if len(text) == 0 || text[0] >= 'a' && text[0] <= 'z' && text[0] != 'e' {
		return end // as most do, it begins as no quantity can
	}
	if hasEscapes && !bytes.Contains(text, []byte(`\"`)) {
		text = []byte(gjson.ParseBytes(s.document[start : end+1]).Str)
	}
	if isEnormous(bytes.TrimSpace(text)) {
		s.mask(start+1, 'x') // a letter, so that base64 stays base64
	}
	return end
}

func continuesNumber(c byte) bool {
	return '0' <= c && c <= '9' || c == '.' || c == 'e' || c == 'E' || c == '+' || c == '-'
}

// passNumber returns the place of the last byte of the number at start.
func (s *survey) passNumber(start int) int {
	last := start
	for last+1 < len(s.document) && continuesNumber(s.document[last+1]) {
		last++
	}
	if isEnormous(s.document[start : last+1]) {
		s.mask(start, '"')
		s.mask(start+1, 'x')
		s.mask(last, '"')
	}
	return last
}
