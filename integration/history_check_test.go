package integration

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/anishathalye/porcupine"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type request struct {
	verb, key, value string
	// expected is the value whose resourceVersion an update sent.
	expected string
}

type outcome struct {
	keyState
	refusal metav1.StatusReason
	// unknown marks a write that may take effect at any later time, or never.
	unknown bool
}

// register is the model of one key. Its state is the value, which is empty while the key is absent.
func register() porcupine.Model {
	return porcupine.Model{
		Init: func() any { return "" },
		Partition: func(operations []porcupine.Operation) [][]porcupine.Operation {
			byKey := map[string][]porcupine.Operation{}
			for _, operation := range operations {
				key := operation.Input.(request).key
				byKey[key] = append(byKey[key], operation)
			}
			return slices.Collect(maps.Values(byKey))
		},
		Step: func(state, input, output any) (bool, any) {
			value, in, out := state.(string), input.(request), output.(outcome)
			var refusal metav1.StatusReason
			switch {
			case in.verb == "create" && value != "":
				refusal = metav1.StatusReasonAlreadyExists
			case in.verb != "create" && value == "":
				refusal = metav1.StatusReasonNotFound
			case in.verb == "update" && value != in.expected:
				refusal = metav1.StatusReasonConflict
			case in.verb != "get":
				value = in.value
			}
			return out.unknown || out.refusal == refusal && (refusal != "" || out.value == value), value
		},
	}
}

// check returns one error for each promise that the history breaks.
func (h *history) check() error {
	var errs []error
	if result := porcupine.CheckOperationsTimeout(register(), h.operations, patience); result != porcupine.Ok {
		errs = append(errs, fmt.Errorf("the operations are not linearizable: %s", result))
	}
	writes := h.acknowledgedWrites()
	errs = append(errs, checkVersionsRise(writes))
	slices.SortFunc(h.lists, func(a, b listing) int { return cmp.Compare(a.revision, b.revision) })
	for _, s := range h.streams {
		errs = append(errs, s.checkOrder(), s.checkHas(writes), s.checkReplay(h.lists))
	}
	return errors.Join(errs...)
}

// acknowledgedWrites returns the writes whose responses have a version, in the order of those.
func (h *history) acknowledgedWrites() []porcupine.Operation {
	writes := slices.DeleteFunc(slices.Clone(h.operations), func(operation porcupine.Operation) bool {
		return operation.Input.(request).verb == "get" || written(operation).value == ""
	})
	slices.SortFunc(writes, func(a, b porcupine.Operation) int { return cmp.Compare(written(a).revision, written(b).revision) })
	return writes
}

func written(operation porcupine.Operation) keyState { return operation.Output.(outcome).keyState }

// checkVersionsRise holds across keys, which the model of one key cannot see.
func checkVersionsRise(writes []porcupine.Operation) error {
	var previous, latestCall int64
	for _, write := range writes {
		if written(write).revision == previous || write.Return < latestCall {
			return fmt.Errorf("versions do not rise from write to write: %+v", written(write))
		}
		previous, latestCall = written(write).revision, max(latestCall, write.Call)
	}
	return nil
}

func (s *stream) checkOrder() error {
	previous := s.from.revision
	for _, event := range s.events {
		if event.revision <= previous {
			return fmt.Errorf("a watch is out of order: %+v came after %d", event, previous)
		}
		previous = event.revision
	}
	return nil
}

func (s *stream) checkHas(writes []porcupine.Operation) error {
	seen := map[keyState]bool{}
	for _, event := range s.events {
		seen[event] = true
	}
	for _, write := range writes {
		if v := written(write); s.from.revision < v.revision && v.revision <= s.reached() && !seen[v] {
			return fmt.Errorf("a watch missed the write %+v", v)
		}
	}
	return nil
}

// checkReplay compares what the watcher knew at each revision with what anyone listed at it.
func (s *stream) checkReplay(sortedLists []listing) error {
	replayed, events := maps.Clone(s.from.items), s.events
	for _, list := range sortedLists {
		if list.revision < s.from.revision || list.revision > s.reached() {
			continue
		}
		for ; len(events) > 0 && events[0].revision <= list.revision; events = events[1:] {
			if event := events[0]; event.value == "" {
				delete(replayed, event.key)
			} else {
				replayed[event.key] = event
			}
		}
		if !maps.Equal(replayed, list.items) {
			return fmt.Errorf("a replay differs from the list at %d: %v, and %v", list.revision, replayed, list.items)
		}
	}
	return nil
}
