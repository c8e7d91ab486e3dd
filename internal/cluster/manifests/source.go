package manifests

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
	yamlv3 "go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// source is the text of one YAML document or JSON value.
type source struct {
	file string
	// linesBefore is how many lines of the file precede the text.
	linesBefore int
	text        []byte
	isJSON      bool

	// The tree tells lines, and is made only when one is asked for.
	parseTree sync.Once
	tree      *yamlv3.Node
	treeErr   error
}

// split cuts a file into its documents.
func split(file string, text []byte) (sources []*source) {
	current, start, offset, lines := &source{file: file}, 0, 0, 0
	hasContent := false
	finish := func() {
		if current.text = text[start:offset]; hasContent {
			sources = append(sources, current.splitJSON()...)
		}
	}
	for line := range bytes.Lines(text) {
		rest, isMarker := bytes.CutPrefix(line, []byte("---"))
		if isMarker = isMarker && (len(rest) == 0 || rest[0] <= ' '); !isMarker {
			rest = line
		}
		template, isSource := bytes.CutPrefix(line, []byte("# Source: "))
		switch {
		case isMarker:
			finish()
			current, start, hasContent = &source{file: current.file, linesBefore: current.linesBefore + lines}, offset, false
			lines = 0
		case string(bytes.TrimRight(line, " \n")) == "...":
			finish()
			current, start, hasContent = &source{file: current.file, linesBefore: current.linesBefore + lines + 1}, offset+len(line), false
			lines, rest = -1, nil
		case isSource && !hasContent && bytes.Contains(template, []byte("/")) && !bytes.Contains(template, []byte("://")):
			// Helm names the chart first. Lines count from here, as they would in a template without logic.
			_, name, _ := strings.Cut(strings.TrimSpace(string(template)), "/")
			current, start, lines = &source{file: name}, offset+len(line), -1
		}
		rest = bytes.TrimSpace(rest)
		hasContent = hasContent || len(rest) > 0 && rest[0] != '#' && line[0] != '%'
		offset += len(line)
		lines++
	}
	finish()
	return sources
}

// splitJSON returns the values of a text that begins with a JSON object, or else the source itself. YAML is not quite
// a superset: it knows neither JSON's surrogate pairs nor one object straight after another.
func (s *source) splitJSON() (values []*source) {
	if !bytes.HasPrefix(bytes.TrimSpace(s.text), []byte("{")) {
		return []*source{s}
	}
	linesBefore, counted := s.linesBefore, 0
	for decoder := json.NewDecoder(bytes.NewReader(s.text)); ; {
		var value json.RawMessage
		err := decoder.Decode(&value)
		start := int(decoder.InputOffset()) - len(value)
		linesBefore += bytes.Count(s.text[counted:start], []byte("\n"))
		counted = start
		switch {
		case errors.Is(err, io.EOF):
			return values
		case err != nil: // the rest may be YAML, such as a comment
			return append(values, &source{file: s.file, linesBefore: linesBefore, text: s.text[start:]})
		}
		values = append(values, &source{file: s.file, linesBefore: linesBefore, text: value, isJSON: true})
	}
}

// parse returns the source's object, or the items of its list.
func (s *source) parse() (documents []*Document) {
	data, repeated, err := s.toJSON()
	if err != nil {
		return []*Document{{source: s, Err: err}}
	}
	if string(data) == "null" {
		return nil
	}
	kind, isList := strings.CutSuffix(gjson.GetBytes(data, "kind").Str, "List")
	if items := gjson.GetBytes(data, "items"); isList && items.Exists() && (items.IsArray() || items.Type == gjson.Null) {
		var implied metav1.TypeMeta // the items of a PodList do not say that they are Pods
		if kind != "" {
			implied = metav1.TypeMeta{Kind: kind, APIVersion: gjson.GetBytes(data, "apiVersion").Str}
		}
		for i, item := range items.Array() {
			documents = append(documents, s.document([]byte(item.Raw), fmt.Sprintf("items[%d]", i), implied))
		}
	} else {
		documents = append(documents, s.document(data, "", metav1.TypeMeta{}))
	}
	if len(documents) > 0 {
		documents[0].RepeatedKey = repeated
	}
	return documents
}

func (s *source) document(data []byte, item string, implied metav1.TypeMeta) *Document {
	d := &Document{source: s, item: item, Data: data, TypeMeta: implied}
	switch err := json.Unmarshal(data, d); {
	case data[0] != '{':
		d.Err = errors.New("the document is not an object with an apiVersion and a kind")
	case err != nil:
		d.Err = err
	case d.APIVersion == "" || d.Kind == "":
		d.Err = errors.New("the document lacks its apiVersion or its kind")
	}
	return d
}

// toJSON reads YAML with kubectl's own parser, to which "yes" and "off" are booleans.
func (s *source) toJSON() (data []byte, repeated *LineError, err error) {
	if s.isJSON {
		return s.text, nil, nil
	}
	// That parser stops in silence where such a document ends early.
	if _, first := s.firstLine(); strings.IndexAny(first, "{[ ") == 0 && s.root() == nil && s.treeErr != nil {
		return nil, nil, s.explain(s.treeErr)
	}
	if data, err = yaml.YAMLToJSONStrict(s.text); err == nil {
		return data, nil, nil
	}
	if data, err = yaml.YAMLToJSON(s.text); err != nil {
		return nil, nil, s.explain(err)
	}
	return data, s.repeatedKey(s.root()), nil // the strict parser also objects to a key that overrides a merged one
}

var yamlError = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`) })

// explain gives a parser's error the file's line, and takes out what it quotes, which may be a Secret's value.
func (s *source) explain(err error) error {
	match := yamlError().FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(match[1])
	message := match[2]
	if line == 0 {
		line, _ = s.firstLine()
		if quote := strings.IndexAny(message, "'`:"); quote > 0 {
			message = strings.TrimSpace(message[:quote])
		}
	}
	// The parser's words name none of these causes.
	for _, cause := range []struct{ text, hint string }{
		{"{{", `if this is a template, render it first, as with "helm template"`},
		{"\n\t", "indent with spaces, not tabs"},
		{"\u00a0", "the document has a no-break space, which YAML does not take for a space"},
		{"```", "remove the Markdown fence"},
	} {
		if bytes.Contains(s.text, []byte(cause.text)) {
			message += "; " + cause.hint
		}
	}
	return &LineError{s.linesBefore + line, "invalid YAML: " + message}
}
