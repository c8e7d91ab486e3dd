package bounds_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/bounds"
)

const (
	accepted                  = "<nil>"
	tooDeep, tooLong, tooVast = "more than 128 levels", "more than 100000 items", "more than 3 in its exponent"
)

type row struct{ name, document, want string }

func run(t *testing.T, check func([]byte) error, rows []row) {
	t.Helper()
	for _, test := range rows {
		document := []byte(test.document)
		if got := fmt.Sprint(check(document)); !strings.Contains(got, test.want) {
			t.Errorf("%s: got %s, want %s", test.name, got, test.want)
		}
		if string(document) != test.document {
			t.Errorf("%s: the document was changed", test.name)
		}
	}
}

func TestJSON(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	list := func(items int) string { return "[" + strings.Repeat("1,", items-1) + "1]" }
	cpu := func(amount string) string { return `{"resources":{"limits":{"cpu":` + amount + `}}}` }
	decode := func(document []byte) error { return json.Unmarshal(document, &corev1.Container{}) }
	run(t, func(document []byte) error { return bounds.JSON(document, decode) }, []row{
		{"as deep as may be", nested(128), accepted},
		{"too deep", nested(129), tooDeep},
		{"brackets in a string", `"\"` + nested(129) + `"`, accepted},
		{"as long as may be", list(100_000), accepted},
		{"too long", list(100_001), tooLong},
		{"too long together", `{"a":` + list(50_000) + `,"b":` + list(50_001) + "}", tooLong},
		{"many members", "{" + strings.Repeat(`"a":1,`, 100_001) + `"a":1}`, accepted},
		{"bad syntax is for the decoder", `]]{"a`, accepted},

		{"an exponent of three digits", cpu(`"1e999"`), accepted},
		{"an exponent of four", cpu(`"1e1000"`), tooVast},
		{"no digit before the exponent", cpu(`"e1000"`), tooVast},
		{"spaces and signs", cpu(`" -1E-1000"`), tooVast},
		{"escapes", cpu(`"\u0031e1000"`), tooVast},
		{"a bare number", cpu(`1e-1000`), tooVast},
		{"100 digits", cpu(`"` + strings.Repeat("1", 100) + `Ki"`), accepted},
		{"101 digits", cpu(`"` + strings.Repeat("1", 101) + `Ki"`), tooVast},
		{"where no quantity belongs", `{"image":"12e4567"}`, accepted},
	})
}

// inFields wraps a protobuf value in fields of these numbers, the outermost first.
func inFields(value string, numbers ...protowire.Number) string {
	if len(numbers) == 0 {
		return value
	}
	tag := protowire.AppendTag(nil, numbers[0], protowire.BytesType)
	return string(protowire.AppendString(tag, inFields(value, numbers[1:]...)))
}

func TestProtobuf(t *testing.T) {
	nested := func(depth int) (message string) {
		for range depth {
			message = inFields(message, 1)
		}
		return message
	}
	const paddedVarint = "\x08\x80\x80\x80\x80\x80\x80\x80\x80\x80\x7f"
	const image, resources, limits, entryValue, quantityText = 2, 8, 1, 2, 1
	decode := func(message []byte) error { return new(corev1.Container).Unmarshal(message) }
	run(t, func(message []byte) error { return bounds.Protobuf(message, decode) }, []row{
		{"as deep as may be", nested(128), accepted},
		{"too deep", nested(129), tooDeep},
		{"too deep after a padded number", paddedVarint + nested(129), tooDeep},
		{"long", strings.Repeat(inFields("", 1), 100_000), accepted},
		{"too long", strings.Repeat(inFields("", 1), 100_002), tooLong},
		{"cut short is for the decoder", inFields("text", 1)[:3], accepted},
		{"a quantity", inFields("1e999", resources, limits, entryValue, quantityText), accepted},
		{"a vast quantity", inFields("1e1000", resources, limits, entryValue, quantityText), tooVast},
		{"where no quantity belongs", inFields("12e4567", image), accepted},
	})
}

func TestYAML(t *testing.T) {
	megabyte := "a: &a " + strings.Repeat("x", 1<<20)
	doubling := "a0: &a0 x\n"
	for i := range 70 { // enough to overflow a count that did not stop
		doubling += fmt.Sprintf("a%[1]d: &a%[1]d [*a%[2]d, *a%[2]d]\n", i+1, i)
	}
	run(t, bounds.YAML, []row{
		{"two copies of a long text", megabyte + "\nb: *a", accepted},
		{"four copies", megabyte + "\nb: [*a, *a, *a]", "aliases expand"},
		{"aliases of aliases", doubling, "aliases expand"},
		{"an alias of itself", "a: &a [*a]", "aliases expand"},
		{"signs in a string", "a: 'b && c * d'", accepted},
	})
}

func TestLongestList(t *testing.T) {
	for document, want := range map[string]int{
		`{"a":1,"b":2}`:         0,
		`["a,b",{"c":1,"d":2}]`: 2,
		`[[1,2,3],[4]]`:         3,
	} {
		if got := bounds.LongestList([]byte(document)); got != want {
			t.Errorf("%s: got %d, want %d", document, got, want)
		}
	}
}
