package nodestats

import (
	"bytes"
	"slices"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/tidwall/pretty"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
	"github.com/mini-apiserver/mini-apiserver/validation"
)

// summary is the few fields of a Summary that have effects. A figure that was not measured is nil.
type summary struct {
	Node nodeStats `json:"node"`
	Pods []struct {
		Ref struct {
			Namespace string `json:"namespace"`
			Name      string `json:"name"`
			UID       string `json:"uid"`
		} `json:"podRef"`
		commonStats
		Containers []containerStats `json:"containers"`
	} `json:"pods"`
}

// commonStats is what nodes, pods and containers all have.
type commonStats struct {
	StartTime timestamp `json:"startTime"`
	CPU       struct {
		Time      timestamp `json:"time"`
		NanoCores *uint64   `json:"usageNanoCores"`
		Total     *uint64   `json:"usageCoreNanoSeconds"`
	} `json:"cpu"`
	Memory struct {
		Time       timestamp `json:"time"`
		Available  *uint64   `json:"availableBytes"`
		WorkingSet *uint64   `json:"workingSetBytes"`
	} `json:"memory"`
	Swap struct {
		Time      timestamp `json:"time"`
		Available *uint64   `json:"swapAvailableBytes"`
		Used      *uint64   `json:"swapUsageBytes"`
	} `json:"swap"`
}

type nodeStats struct {
	commonStats
	SystemContainers []containerStats `json:"systemContainers"`
	Fs               fsStats          `json:"fs"`
	Runtime          struct {
		ImageFs     fsStats `json:"imageFs"`
		ContainerFs fsStats `json:"containerFs"`
	} `json:"runtime"`
	PIDs struct {
		Limit *uint64 `json:"maxpid"`
		Taken *uint64 `json:"curproc"`
	} `json:"rlimit"`
}

type containerStats struct {
	Name string `json:"name"`
	commonStats
}

type fsStats struct {
	Available  *uint64 `json:"availableBytes"`
	Capacity   *uint64 `json:"capacityBytes"`
	InodesFree *uint64 `json:"inodesFree"`
	Inodes     *uint64 `json:"inodes"`
}

type timestamp string

// instant returns zero for a time that is missing, or is a placeholder such as Go's zero time.
func (t timestamp) instant() instant {
	at, err := time.Parse(time.RFC3339, string(t))
	if err != nil {
		return 0
	}
	return max(instantOf(at), 0)
}

// readSummary validates a body, and returns its stored form and its decoded fields.
func readSummary(body []byte, node string) ([]byte, *summary, error) {
	errs, err := validation.ValidateSummary(body, node)
	if err != nil {
		return nil, nil, apierrors.NewBadRequest("the body is not a Summary: " + err.Error())
	}
	if len(errs) > 0 {
		// One mistake in a pusher repeats for every container, and wording them all takes quadratic time.
		const maxErrs = 100
		return nil, nil, apierrors.NewInvalid(schema.GroupKind{Kind: "Summary"}, node, errs[:min(len(errs), maxErrs)])
	}
	var read summary
	err = codec.Pick(body, &read)
	return storedForm(body), &read, err
}

var scratch = sync.Pool{New: func() any { return new([]byte) }}

// storedForm compresses a Summary. That takes less time than it saves in writing, and Summaries are most of the data.
func storedForm(body []byte) []byte {
	if slices.ContainsFunc([]byte(" \t\r\n"), func(space byte) bool { return bytes.IndexByte(body, space) >= 0 }) {
		body = pretty.Ugly(body)
	}
	buffer := scratch.Get().(*[]byte)
	defer scratch.Put(buffer)
	*buffer = s2.EncodeSnappy((*buffer)[:cap(*buffer)], body)
	return bytes.Clone(*buffer)
}
