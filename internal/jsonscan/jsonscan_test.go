package jsonscan_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mini-apiserver/mini-apiserver/internal/jsonscan"
)

// walk reads every token, as a decoder does, and passes on each string.
func walk(s *jsonscan.Scanner, found func([]byte)) {
	switch s.Peek() {
	case '{':
		for name := range s.Members() {
			found(name)
			walk(s, found)
		}
	case '[':
		for range s.Items() {
			walk(s, found)
		}
	case '"':
		found(s.Text())
	default:
		s.Skip()
	}
}

func FuzzScanner(f *testing.F) {
	for _, seed := range []string{
		` {"a":[1,-0.5e+3,true,false,null,{}],"a":"\"\u00e9\ud83d\ude00"} `, `"\ud800"`, "\"\xff\"", "\"\n\"", `01`, `1.`, `-`,
		`[1,]`, `{"a" 1}`, `{"a":1,}`, `nul`, `{} {}`, ``, "1\x00",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) > 256 {
			return // it could be deeper than a scanner goes
		}
		lenient := jsontext.AllowDuplicateNames(true)
		var got, want []string
		walked, skipped := jsonscan.New(data), jsonscan.New(data)
		walk(&walked, func(text []byte) { got = append(got, string(text)) })
		skipped.Skip()
		isValid := jsontext.Value(data).IsValid(lenient)
		if walked.Finished() != isValid || skipped.Finished() != isValid {
			t.Fatalf("walked: %t, skipped: %t, want %t", walked.Finished(), skipped.Finished(), isValid)
		}
		decoder := jsontext.NewDecoder(bytes.NewBuffer(data), lenient)
		for token, err := decoder.ReadToken(); err == nil; token, err = decoder.ReadToken() {
			if token.Kind() == '"' {
				want = append(want, token.String())
			}
		}
		if isValid && !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

// walkByLibrary is walk for a valid document without escapes, which spares the library all unquoting.
func walkByLibrary(d *jsontext.Decoder) {
	if kind := d.PeekKind(); kind != '{' && kind != '[' {
		_, _ = d.ReadValue()
		return
	}
	_, _ = d.ReadToken()
	for d.PeekKind() != '}' && d.PeekKind() != ']' {
		walkByLibrary(d)
	}
	_, _ = d.ReadToken()
}

// BenchmarkFastPath reads the tokens of a document.
func BenchmarkFastPath(b *testing.B) {
	const item = `{"name":"http","containerPort":8080,"valueFrom":{"fieldRef":{"fieldPath":"metadata.name"}}},`
	data := []byte("[" + strings.Repeat(item, 20) + "null]")
	b.Run("ours", func(b *testing.B) {
		for b.Loop() {
			s := jsonscan.New(data)
			walk(&s, func([]byte) {})
		}
	})
	b.Run("library", func(b *testing.B) {
		for b.Loop() {
			walkByLibrary(jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true)))
		}
	})
}
