package validation

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/schemas"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/outline"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/schemacheck"
)

// ValidateSummary returns every validation error of a kubelet's stats Summary that is pushed to the named node,
// or an error if it is not one JSON object with distinct field names.
func ValidateSummary(summary []byte, nodeName string) (field.ErrorList, error) {
	validator, err := schemas.SummaryValidator()
	if err != nil {
		return field.ErrorList{field.InternalError(nil, err)}, nil
	}
	// Checking all of a Summary takes longer than a push may. Only one whose outline fails needs it,
	// to find the errors' places.
	var errs field.ErrorList
	if short, ok := outline.Of(summary); !ok || validator.Validate(short) != nil {
		whole, err := decodeSummary(summary)
		if err != nil {
			return nil, err
		}
		errs = schemacheck.Against(validator, whole)
	}
	if name := gjson.GetBytes(summary, "node.nodeName").Str; name != "" && name != nodeName {
		errs = append(errs, field.Invalid(field.NewPath("node", "nodeName"), name,
			fmt.Sprintf("must be %q, the node that the Summary is pushed to", nodeName)))
	}
	return errs, nil
}

func decodeSummary(summary []byte) (map[string]any, error) {
	// Unlike encoding/json, this refuses a repeated field, of which only one would be checked and both stored.
	compact := jsontext.Value(bytes.Clone(summary))
	if err := compact.Format(); err != nil {
		return nil, err
	}
	if compact.Kind() != '{' {
		return nil, errors.New("it is not a JSON object")
	}
	decoder := json.NewDecoder(bytes.NewReader(compact))
	decoder.UseNumber()
	var tree map[string]any
	err := decoder.Decode(&tree)
	dropNullFields(tree)
	return tree, err
}

func dropNullFields(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			dropNullFields(item)
		}
	case map[string]any:
		for name, member := range value {
			if member == nil {
				delete(value, name)
			}
			dropNullFields(member)
		}
	}
}
