package engine

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/bounds"
)

// toJSON returns a body as JSON in UTF-8, with the errors that strict field validation minds.
func toJSON(data []byte, isYAML bool) (json []byte, strict []error, err error) {
	const lowestByteOfAnyMark = 0xEF // spares every other body a copy
	if len(data) > 0 && data[0] >= lowestByteOfAnyMark {
		if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
			return nil, nil, err
		}
	}
	if !isYAML || isJSONObject(data) {
		return data, nil, nil
	}

	json = []byte("null")
	documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(data)))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return json, strict, nil
		}
		if err == nil {
			err = bounds.YAML(document)
		}
		if !bytes.Equal(json, []byte("null")) {
			// A real server reads no further than the first document, so what follows cannot be an error.
			if err != nil || !isEmptyDocument(document) {
				return json, append(strict, errors.New("the body has several YAML documents, and only the first is read")), nil
			}
			continue
		}
		if err != nil {
			return nil, nil, fmt.Errorf("error decoding YAML: %w", err)
		}
		var duplicates error
		if json, duplicates = yaml.YAMLToJSONStrict(document); duplicates != nil {
			if json, err = yaml.YAMLToJSON(document); err != nil {
				return nil, nil, fmt.Errorf("error decoding YAML: %w", withoutValues(err))
			}
			strict = append(strict, duplicates)
		}
	}
}

func isEmptyDocument(document []byte) bool {
	json, _ := yaml.YAMLToJSON(document)
	return bytes.Equal(json, []byte("null"))
}

func isJSONObject(data []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) && jsontext.Value(data).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}
