package apps

import (
	"bytes"
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func controllerRevisionRules() rule.Set {
	path := field.NewPath("data")
	return rule.For[*appsv1.ControllerRevision]{
		Create: func(revision *appsv1.ControllerRevision) field.ErrorList {
			if !bytes.HasPrefix(bytes.TrimSpace(revision.Data.Raw), []byte("{")) {
				return field.ErrorList{field.Required(path, "must be a JSON object")}
			}
			return nil
		},
		Update: func(revision, old *appsv1.ControllerRevision) field.ErrorList {
			return rule.Immutable(compact(revision.Data), compact(old.Data), path)
		},
	}
}

// compact returns data as it is stored: without spaces, and with its keys in the order in which they came.
func compact(data runtime.RawExtension) json.RawMessage {
	text, _ := json.Marshal(data) // what is not JSON gives nil, which equals nothing stored
	return text
}
