// Package bounds refuses, in one pass over its bytes, a document that would cost far more to decode than its size
// suggests: one that is very deep, has very long lists, holds an enormous quantity, or grows by YAML aliases.
//
// Start reading at [JSON]. docs/reliability.md has the table of limits.
package bounds

import (
	"bytes"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	// MaxBytes is the limit on a body, and on what aliases or copies may make of it.
	MaxBytes = 3 << 20
	// Patching and indenting take time in proportion to size times depth, and decoding protobuf takes stack.
	maxDepth = 128
	// An item of two bytes can stand for a struct of a kilobyte.
	maxItems = 100_000
	// Quantities are exact, so 1e999999999 is a number of a billion digits.
	maxDigits, maxExponentDigits = 100, 3
)

// Decoder decodes a document into a new object of its type, and drops that. Nil stands for a type without quantities.
type Decoder func(document []byte) error

// survey is what a pass has found so far.
type survey struct {
	document []byte
	items    int
	// hasQuantities says that the document's numbers need a look.
	hasQuantities bool
	// masked is nil, or a copy of the document in which no text reads as an enormous number.
	masked []byte
}

// check judges the count of items, and the depth at the current place.
func (s *survey) check(depth int) error {
	switch {
	case depth > maxDepth:
		return fmt.Errorf("it is nested more than %d levels deep", maxDepth)
	case s.items > maxItems:
		return fmt.Errorf("its lists have more than %d items in all", maxItems)
	default:
		return nil
	}
}

func (s *survey) mask(at int, with byte) {
	if s.masked == nil {
		s.masked = bytes.Clone(s.document)
	}
	s.masked[at] = with
}

// checkQuantities finds out whether an enormous number stands where a quantity belongs. Elsewhere it is harmless:
// 12e4567 is also a commit's short name. Only the type knows which, so the masked copy is decoded as a trial.
func (s *survey) checkQuantities(decode Decoder) error {
	if s.masked == nil || decode == nil {
		return nil
	}
	err := decode(s.masked)
	if errors.Is(err, resource.ErrFormatWrong) || errors.Is(err, resource.ErrSuffix) || errors.Is(err, resource.ErrNumeric) {
		return fmt.Errorf("a quantity is malformed, or has more than %d digits, or more than %d in its exponent", maxDigits, maxExponentDigits)
	}
	return err
}

func isEnormous(text []byte) bool {
	text = withoutSign(text)
	digits := countDigits(text)
	if digits > maxDigits {
		return true
	}
	if text = text[digits:]; len(text) == 0 || text[0] != 'e' && text[0] != 'E' {
		return false
	}
	exponent := withoutSign(text[1:])
	return len(exponent) > maxExponentDigits && countDigits(exponent) == len(exponent)
}

func withoutSign(text []byte) []byte {
	if len(text) > 0 && (text[0] == '+' || text[0] == '-') {
		return text[1:]
	}
	return text
}

// countDigits counts the digits and decimal points with which a text begins.
func countDigits(text []byte) (count int) {
	for count < len(text) && (text[count] == '.' || '0' <= text[count] && text[count] <= '9') {
		count++
	}
	return count
}
