package schemas

import (
	_ "embed"
	"encoding/json"
	"math"
	"strconv"
	"sync"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/mini-apiserver/mini-apiserver/schemas/internal/catalog"
)

//go:embed summary.json
var summarySchema string

// SummaryValidator returns the compiled schema of a kubelet's stats Summary.
// It expects numbers as json.Number, and no null fields.
func SummaryValidator() (*jsonschema.Schema, error) { return summaryValidator() }

// Ranges are formats because "integer" passes 1.0 and 1e3, which Go clients cannot decode into a counter.
var summaryValidator = sync.OnceValues(func() (*jsonschema.Schema, error) {
	return catalog.CompileDocument("summary.json", summarySchema, map[string]func(any) bool{
		"uint64":               wholeUpTo(math.MaxUint64),
		"uint63":               wholeUpTo(math.MaxInt64),
		"float64":              floatFrom(-math.MaxFloat64),
		"non-negative-float64": floatFrom(0),
		"date-time":            isGoTime,
	})
})

func wholeUpTo(limit uint64) func(any) bool {
	return func(value any) bool {
		text, _ := value.(json.Number)
		number, err := strconv.ParseUint(string(text), 10, 64)
		return err == nil && number <= limit
	}
}

func floatFrom(least float64) func(any) bool {
	return func(value any) bool {
		text, _ := value.(json.Number)
		number, err := text.Float64()
		return err == nil && number >= least
	}
}

// isGoTime is stricter than the library's check, which passes times that Go clients cannot decode.
func isGoTime(value any) bool {
	text, _ := value.(string)
	_, err := time.Parse(time.RFC3339, text)
	return err == nil
}
