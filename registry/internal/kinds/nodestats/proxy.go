package nodestats

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"

	"github.com/klauspost/compress/s2"
	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// serveProxy answers for the node's kubelet from what was pushed. The server never dials a node.
func serveProxy(call kind.RawCall) (kind.RawResponse, error) {
	switch {
	case call.Path != "stats/summary" && call.Path != "metrics/resource":
		return kind.RawResponse{}, errNoSuchPath(call,
			"mini-apiserver never connects to a node: its proxy serves only stats/summary and metrics/resource, not %q", call.Path)
	case call.Verb != "get":
		return kind.RawResponse{}, apierrors.NewMethodNotSupported(schema.GroupResource{Resource: "nodes/proxy"}, call.Verb)
	case call.Path == "stats/summary":
		return serveSummary(call)
	default:
		return serveResourceMetrics(call)
	}
}

func serveSummary(call kind.RawCall) (kind.RawResponse, error) {
	record, err := pushed(call, summaryKey(call.Name))
	if err != nil {
		return kind.RawResponse{}, err
	}
	body, err := s2.Decode(nil, record.Value)
	if err != nil {
		return kind.RawResponse{}, fmt.Errorf("read the Summary of node %s: %w", call.Name, err)
	}
	if option := call.Query.Get("only_cpu_and_memory"); option != "" {
		only, err := strconv.ParseBool(option)
		if err != nil {
			return kind.RawResponse{}, apierrors.NewBadRequest("only_cpu_and_memory must be true or false")
		}
		if only {
			if body, err = json.Marshal(onlyCPUAndMemory(gjson.ParseBytes(body))); err != nil {
				return kind.RawResponse{}, err
			}
		}
	}
	return rawResponse(runtime.ContentTypeJSON, body), nil
}

// onlyCPUAndMemory trims a Summary, or a node, pod or container within one, or a list of them.
func onlyCPUAndMemory(stats gjson.Result) any {
	if stats.IsArray() {
		items := []any{}
		for _, item := range stats.Array() {
			items = append(items, onlyCPUAndMemory(item))
		}
		return items
	}
	kept := map[string]any{}
	for name, value := range stats.Map() {
		switch name {
		case "node", "pods", "containers", "systemContainers":
			if value.Type != gjson.Null {
				kept[name] = onlyCPUAndMemory(value)
			}
		case "nodeName", "podRef", "name", "startTime", "cpu", "memory", "swap":
			kept[name] = json.RawMessage(value.Raw)
		}
	}
	return kept
}

// pushed returns one of the records that a push stores, or the 404 of a node that has had none.
func pushed(call kind.RawCall, key storage.Key) (*storage.Record, error) {
	if record := call.Cluster.Store().Get(key); record != nil {
		return record, nil
	}
	return nil, errNoSuchPath(call, "no stats have been pushed to node %q", call.Name)
}

func rawResponse(mediaType string, body []byte) kind.RawResponse {
	return kind.RawResponse{MediaType: mediaType, Write: func(out io.Writer) error {
		_, err := out.Write(body)
		return err
	}}
}
