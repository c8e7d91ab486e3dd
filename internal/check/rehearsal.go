package check

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/controllers"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/manifests"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// settleTimeout ends a check whose controllers never run out of work.
const settleTimeout = 5 * time.Minute

// entry is a document in one rehearsal.
type entry struct {
	*manifests.Document
	// with marks what the cluster has already.
	with bool
	// namespace is where the object goes. It is empty for a kind that has none.
	namespace string
	// stored is set once the cluster has taken the object.
	stored *registry.Object
	// denied names the kinds of its children whose refusal has been reported.
	denied []string
}

type objectKey struct {
	schema.GroupKind
	namespace, name string
}

func (e *entry) key() objectKey {
	return objectKey{e.GroupVersionKind().GroupKind(), e.namespace, e.Metadata.Name}
}

func (e *entry) is(group, kind string) bool {
	return e.Kind == kind && e.GroupVersionKind().Group == group
}

// rehearsal is the check on one release.
type rehearsal struct {
	Options
	profile profile.Options
	release string
	// entries has those of With first.
	entries []*entry
	byKind  map[schema.GroupKind][]*entry

	hasNodes, hasStorage, hasQuota bool

	cluster    *cluster.Cluster
	resources  map[schema.GroupVersionKind]registry.Resource
	namespaces map[string]bool

	mu sync.Mutex
	// latest holds the last entry that was tried for each object, and applied the last that was taken.
	latest, applied map[objectKey]*entry
	findings        []finding
}

func newRehearsal(options Options, chosen profile.Options, release string) *rehearsal {
	r := &rehearsal{
		Options: options, profile: chosen, release: release,
		byKind:     map[schema.GroupKind][]*entry{},
		namespaces: map[string]bool{}, latest: map[objectKey]*entry{}, applied: map[objectKey]*entry{},
	}
	for i, d := range slices.Concat(options.With, options.Checked) {
		e := &entry{Document: d, with: i < len(options.With), namespace: cmp.Or(d.Metadata.Namespace, options.Namespace)}
		r.entries = append(r.entries, e)
		r.byKind[e.key().GroupKind] = append(r.byKind[e.key().GroupKind], e)
	}
	isGiven := func(e *entry) bool { return e.with }
	r.hasNodes = slices.ContainsFunc(r.ofKind("", "Node"), isGiven)
	r.hasStorage = slices.ContainsFunc(r.ofKind("storage.k8s.io", "StorageClass"), isGiven)
	r.hasQuota = len(r.ofKind("", "ResourceQuota")) > 0
	return r
}

func (r *rehearsal) ofKind(group, kind string) []*entry {
	return r.byKind[schema.GroupKind{Group: group, Kind: kind}]
}

// controllerOptions chooses those that can find a problem. Pods must run only if their number or their place matters,
// or if a rollout waits for them.
func (r *rehearsal) controllerOptions() controllers.Options {
	options := controllers.Options{
		Names: strings.Fields(`serviceaccount serviceaccount-token root-ca-cert-publisher
			replicationcontroller replicaset deployment statefulset job`),
		AssumeSecrets: true, AnyPodFits: !r.hasNodes, AnyClaimIsMet: !r.hasStorage, OnlyWarnings: true,
		AvailableAtOnce: true, NoDefaultClass: len(r.ofKind("storage.k8s.io", "StorageClass")) > 0,
	}
	mayRollOut := slices.ContainsFunc(r.entries, func(e *entry) bool { return e.with && podSpecPath(e) != "" })
	if r.hasNodes || r.hasStorage || r.hasQuota || mayRollOut {
		options.Names = append(options.Names, strings.Fields(`resourcequota daemonset scheduler simulated-nodes nodelifecycle
			persistentvolume-binder ephemeral-volume simulated-provisioner`)...)
		if !r.hasNodes {
			options.Nodes = 1
		}
	}
	return options
}

func (r *rehearsal) registryOptions() registry.Options {
	options := registry.Options{Profile: r.profile, Seed: 1}
	options.NoFieldTracking = !slices.ContainsFunc(r.entries, func(e *entry) bool {
		return e.GroupVersionKind().Group == policyGroup && bytes.Contains(e.Data, []byte("managedFields"))
	})
	options.Profile.DisabledAdmission = []string{"MutatingAdmissionWebhook", "ValidatingAdmissionWebhook"}
	return options
}

func (r *rehearsal) run(ctx context.Context) (err error) {
	var dumps, with, checked []*entry
	for _, e := range r.entries {
		if e.RepeatedKey != nil {
			r.add(finding{entry: e, line: e.RepeatedKey.Line, message: e.RepeatedKey.Message + "; the last one counts", warning: true})
		}
		switch {
		case e.Err != nil:
			r.refuse(e, "", e.Err.Error())
		case e.with && e.IsDump():
			dumps = append(dumps, e)
		case e.with:
			with = append(with, e)
		default:
			checked = append(checked, e)
		}
	}

	config := cluster.Config{Options: r.registryOptions(), Controllers: r.controllerOptions()}
	if len(dumps) > 0 {
		contents, err := r.restore(ctx, dumps, with)
		if err != nil {
			return fmt.Errorf("--with: %w", err)
		}
		config.Backend = storage.NewMemory(contents)
	}
	if r.cluster, err = cluster.New(ctx, config); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.cluster.Close()) }()
	r.discover()
	for _, entries := range [][]*entry{with, checked} {
		if err := r.applyAll(ctx, entries); err != nil {
			return err
		}
	}
	return errors.Join(r.typeCheckPolicies(), r.diagnose(ctx))
}

func (r *rehearsal) settle(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	if err := r.cluster.Settle(ctx); err != nil {
		return fmt.Errorf("the controllers of Kubernetes %s did not settle: %w", r.release, err)
	}
	return nil
}

func (r *rehearsal) discover() {
	r.resources = map[schema.GroupVersionKind]registry.Resource{}
	for _, resource := range r.cluster.Registry.Resources() {
		if !strings.Contains(resource.Name, "/") {
			r.resources[resource.GroupVersion.WithKind(resource.Kind)] = resource
		}
	}
}

func (r *rehearsal) add(f finding) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.findings = append(r.findings, f)
}

// refuse records that the cluster does not take an object.
func (r *rehearsal) refuse(e *entry, field, message string) {
	r.add(finding{entry: e, line: e.Line(field), message: message, refusal: true})
}

// report records a problem of an object that the cluster has taken.
func (r *rehearsal) report(e *entry, field, message string) {
	r.add(finding{entry: e, line: e.Line(field), message: message})
}

func (r *rehearsal) warn(e *entry, field, message string) {
	r.add(finding{entry: e, line: e.Line(field), message: message, warning: true})
}
