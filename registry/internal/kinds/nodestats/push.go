package nodestats

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/tidwall/gjson"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// kubelet is the field manager of a push and the source of its Events, as on a cluster.
const kubelet = "kubelet"

// isSummary tells a Summary from a Node, which has neither of these fields.
func isSummary(body []byte) bool {
	has := func(name string) bool { return gjson.GetBytes(body, name).Exists() }
	return (has("node") || has("pods")) && !has("metadata")
}

// serveStats answers below nodes/NAME/status, and for a Summary sent to the status itself.
func serveStats(call kind.RawCall) (kind.RawResponse, error) {
	switch {
	case call.Path != "stats" && call.Path != "":
		return kind.RawResponse{}, errNoSuchPath(call,
			"a node's status has nothing at %q; its Summary is at status/stats", call.Path)
	case call.Verb == "get":
		return serveSummary(call)
	case call.Verb == "create" || call.Verb == "update":
		node, err := push(call)
		return kind.RawResponse{Object: node}, err
	default:
		return kind.RawResponse{}, apierrors.NewMethodNotSupported(schema.GroupResource{Resource: "nodes/status/stats"}, call.Verb)
	}
}

// push stores a Summary and what follows from it in one transaction, and returns the Node.
func push(call kind.RawCall) (kind.Object, error) {
	stored, summary, err := readSummary(call.Body, call.Name)
	if err != nil {
		return nil, err
	}

	var transitions []string
	target := kind.Target{
		Resource: call.Kind.Resource(), Subresource: "status", Name: call.Name, DryRun: call.DryRun, Manager: kubelet,
		User: call.User,
	}
	node, err := call.Cluster.Update(call.Context, target, func(w *kind.Write) error {
		now := time.Now()
		digested, err := json.Marshal(newDigest(summary, instantOf(now), expectDigest(w)))
		if err != nil {
			return err
		}
		w.Stage(summaryKey(w.Name), stored)
		w.Stage(digestKey(w.Name), digested)

		var changed bool
		transitions, changed = updateStatus(&w.Object.(*corev1.Node).Status, &summary.Node, w.Cluster.Settings().EvictionHard, now)
		if !changed {
			return kind.ErrUnchanged
		}
		return nil
	})
	if err == nil && !target.DryRun {
		for _, reason := range transitions {
			recordEvent(call.Call, node, reason)
		}
	}
	return node, err
}

// recordEvent announces a transition that has been committed, so it cannot fail the push.
func recordEvent(call kind.Call, node kind.Object, reason string) {
	now := metav1.Now()
	event := &corev1.Event{
		ObjectMeta:          metav1.ObjectMeta{GenerateName: call.Name + "-", Namespace: metav1.NamespaceDefault},
		InvolvedObject:      corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: call.Name, UID: node.GetUID()},
		Type:                corev1.EventTypeNormal,
		Reason:              reason,
		Message:             fmt.Sprintf("Node %s status is now: %s", call.Name, reason),
		Source:              corev1.EventSource{Component: kubelet, Host: call.Name},
		ReportingController: kubelet,
		FirstTimestamp:      now,
		LastTimestamp:       now,
		Count:               1,
	}
	target := kind.Target{Resource: corev1.SchemeGroupVersion.WithResource("events"), Namespace: event.Namespace, Manager: kubelet}
	if err := call.Cluster.Create(context.WithoutCancel(call.Context), target, event); err != nil {
		call.Cluster.Settings().Log.Warn("a node's Event was not recorded",
			zap.String("node", call.Name), zap.String("reason", reason), zap.Error(err))
	}
}

// errNoSuchPath returns a 404 with details. The server replaces the message of one that has none.
func errNoSuchPath(call kind.RawCall, format string, args ...any) error {
	err := apierrors.NewNotFound(schema.GroupResource{Resource: "nodes/" + call.Subresource}, call.Name)
	err.ErrStatus.Message = fmt.Sprintf(format, args...)
	return err
}
