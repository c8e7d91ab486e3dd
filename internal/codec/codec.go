// Package codec turns API objects into JSON and into trees of maps, and JSON into API objects. It is the fast path
// beside encoding/json, sigs.k8s.io/json and apimachinery's unstructured converter: it gives their results, and
// hands them whatever is unusual. Start reading at layout.go, which [Marshal] and [Tree] share.
package codec

import (
	"reflect"

	jsonv2 "github.com/go-json-experiment/json"
	kjson "sigs.k8s.io/json"
)

// Unmarshal reads JSON into a pointer to a zero struct that has no field of an interface type.
// It also returns the unknown and the duplicate fields.
func Unmarshal(data []byte, into any) (strict []error, err error) {
	// This decoder is the quicker and the stricter of the two. The other has the wording that clients know.
	if jsonv2.Unmarshal(data, into, jsonv2.RejectUnknownMembers(true)) == nil {
		return nil, nil
	}
	reflect.ValueOf(into).Elem().SetZero()
	return kjson.UnmarshalStrict(data, into)
}
