// Package jsonscan walks through JSON for the fast paths. It says that a document is invalid,
// but not why: a caller that is told so hands the document to a library. Start reading at [Scanner].
//
// jsontext's Decoder takes twice as long (BenchmarkFastPath), and every write is scanned several times.
package jsonscan

import (
	"bytes"
	"iter"

	"github.com/go-json-experiment/json/jsontext"
)

// deepest bounds the recursion of a scanner's callers.
const deepest = 256

// Scanner is a place in a document. After an error it finds nothing more, so its caller need ask only at the end.
type Scanner struct {
	data      []byte
	at, depth int
	failed    bool
}

// New returns a scanner at the start of a document.
func New(data []byte) Scanner { return Scanner{data: data} }

// Fail records an error.
func (s *Scanner) Fail() { s.failed, s.at = true, len(s.data) }

// Finished reports whether all of the document has been read, with no error.
func (s *Scanner) Finished() bool { return s.Peek() == 0 && s.at == len(s.data) && !s.failed }

// Peek returns the first byte of what comes next, or zero.
func (s *Scanner) Peek() byte {
	for ; s.at < len(s.data); s.at++ {
		if c := s.data[s.at]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

func (s *Scanner) take(c byte) bool {
	found := s.Peek() == c
	if found {
		s.at++
	}
	return found
}

func (s *Scanner) expect(c byte) {
	if !s.take(c) {
		s.Fail()
	}
}

// Word reads true, false or null, if that comes next.
func (s *Scanner) Word(word string) bool {
	found := s.Peek() == word[0] && bytes.HasPrefix(s.data[s.at:], []byte(word))
	if found {
		s.at += len(word)
	}
	return found
}

// Text reads a string. The result may be a part of the document.
func (s *Scanner) Text() []byte {
	s.expect('"')
	rest := s.data[s.at:]
	for i, c := range rest {
		if c == '"' {
			s.at += i + 1
			return rest[:i]
		} else if c == '\\' || !isPrintable(c) {
			break
		}
	}
	return s.unusualText()
}

// unusualText reads the rest of a string that is more than printable ASCII.
func (s *Scanner) unusualText() []byte {
	for end := s.at; end < len(s.data); end++ {
		if s.data[end] == '\\' {
			end++
		} else if s.data[end] == '"' {
			text, err := jsontext.AppendUnquote(nil, s.data[s.at-1:end+1])
			if err != nil {
				break
			}
			s.at = end + 1
			return text
		}
	}
	s.Fail()
	return nil
}

// Number reads a number, and returns it as it is written.
func (s *Scanner) Number() []byte {
	s.Peek()
	start := s.at
	s.passOneOf('-', '-')
	if !s.passOneOf('0', '0') {
		s.passDigits()
	}
	if s.passOneOf('.', '.') {
		s.passDigits()
	}
	if s.passOneOf('e', 'E') {
		s.passOneOf('+', '-')
		s.passDigits()
	}
	return s.data[start:s.at]
}

func (s *Scanner) passOneOf(a, b byte) bool {
	found := s.at < len(s.data) && (s.data[s.at] == a || s.data[s.at] == b)
	if found {
		s.at++
	}
	return found
}

func (s *Scanner) passDigits() {
	end := s.at
	for end < len(s.data) && s.data[end]-'0' <= 9 {
		end++
	}
	if end == s.at {
		s.Fail()
	} else {
		s.at = end
	}
}

// Members reads an object, and yields each name. The caller reads each value, and does not break off.
func (s *Scanner) Members() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for more := s.open('{', '}'); more; more = s.goesOn('}') {
			name := s.Text()
			if s.expect(':'); !yield(name) {
				return
			}
		}
	}
}

// Items reads a list, and yields each index. The caller reads each item, and does not break off.
func (s *Scanner) Items() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, more := 0, s.open('[', ']'); more; i, more = i+1, s.goesOn(']') {
			if !yield(i) {
				return
			}
		}
	}
}

func (s *Scanner) open(opening, closing byte) (hasContent bool) {
	if s.expect(opening); s.take(closing) {
		return false
	}
	if s.depth++; s.depth > deepest {
		s.Fail()
	}
	return !s.failed
}

func (s *Scanner) goesOn(closing byte) bool {
	if s.take(',') {
		return true
	}
	s.depth--
	s.expect(closing)
	return false
}

// Skip reads any value, and returns it as it is written.
func (s *Scanner) Skip() []byte {
	first := s.Peek()
	start := s.at
	switch first {
	case '{':
		for more := s.open('{', '}'); more; more = s.goesOn('}') {
			s.skipText()
			s.expect(':')
			s.Skip()
		}
	case '[':
		for range s.Items() {
			s.Skip()
		}
	case '"':
		s.skipText()
	default:
		if !s.Word("null") && !s.Word("true") && !s.Word("false") {
			s.Number()
		}
	}
	return s.data[start:s.at]
}

// skipText spares the copy of a string whose only escapes are quotes, as those of managed fields are.
func (s *Scanner) skipText() {
	s.expect('"')
	rest := s.data[s.at:]
	for i := 0; i < len(rest) && isPrintable(rest[i]); i++ {
		if rest[i] == '"' {
			s.at += i + 1
			return
		} else if rest[i] == '\\' {
			if i++; i == len(rest) || rest[i] != '"' {
				break
			}
		}
	}
	s.unusualText()
}

func isPrintable(c byte) bool { return c-' ' <= '~'-' ' }
