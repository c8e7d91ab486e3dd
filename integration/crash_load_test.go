package integration

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

const gadgetsPath = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/gadgets.example.com"

// ledger writes objects and remembers what was acknowledged. Each path has one writer at a time.
type ledger struct {
	client *kubernetes.Clientset

	mu      sync.Mutex
	serial  int
	entries map[string]entry
	// revisions were all acknowledged, and floor is the highest from before the last crash.
	revisions     map[int64]bool
	floor, latest int64
	// terminating are the namespaces whose deletion was acknowledged.
	terminating []string
	errs        []error
}

// entry holds the serial numbers that an object may have, where zero stands for its absence.
type entry struct{ acknowledged, inDoubt int }

// send makes a request that leaves a path with a serial number.
func (l *ledger) send(ctx context.Context, path string, serial int, request *rest.Request) error {
	body, err := request.AbsPath(path).SetHeader("Accept", "application/json").DoRaw(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	if mayHaveHappened(err) {
		l.entries[path] = entry{l.entries[path].acknowledged, serial}
	}
	if err != nil {
		return err
	}
	l.entries[path] = entry{serial, serial}
	if serial == 0 {
		return nil
	}
	var object metav1.PartialObjectMetadata
	err = json.Unmarshal(body, &object)
	revision := revisionOf(&object)
	if l.revisions[revision] || revision <= l.floor {
		l.errs = append(l.errs, fmt.Errorf("version %d is reused for %s", revision, path))
	}
	l.revisions[revision], l.latest = true, max(l.latest, revision)
	return err
}

// put applies an object in YAML, all but its metadata. SERIAL in it stands for the write's serial number.
func (l *ledger) put(ctx context.Context, path, object string) error {
	l.mu.Lock()
	l.serial++
	serial := l.serial
	l.mu.Unlock()
	object += fmt.Sprintf("\nmetadata: {name: %s, annotations: {serial: 'SERIAL'}}", path[strings.LastIndex(path, "/")+1:])
	body := []byte(strings.ReplaceAll(object, "SERIAL", fmt.Sprint(serial)))
	return l.send(ctx, path, serial, l.client.RESTClient().Patch(types.ApplyPatchType).Param("fieldManager", "test").Body(body))
}

// churn puts and deletes a few objects, and stops at the first failure.
func (l *ledger) churn(ctx context.Context, random *rand.Rand, prefix, object string) error {
	for {
		path := fmt.Sprint(prefix, random.IntN(8))
		if random.IntN(3) > 0 {
			if err := l.put(ctx, path, object); err != nil {
				return err
			}
		} else if err := l.send(ctx, path, 0, l.client.RESTClient().Delete()); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
}

// applyCRD makes the serial number the greatest size of a gadget.
func (l *ledger) applyCRD(ctx context.Context) error {
	return l.put(ctx, gadgetsPath,
		strings.NewReplacer("maximum: 5", "maximum: SERIAL", "metadata: {name: gadgets.example.com}", "").Replace(gadgetDefinition))
}

// deleteFullNamespace fills a new namespace and begins its deletion.
func (l *ledger) deleteFullNamespace(ctx context.Context, name string) error {
	core := l.client.CoreV1()
	_, err := core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	for i := 0; i < 20 && err == nil; i++ {
		_, err = core.ConfigMaps(name).Create(ctx, namedConfigMap(fmt.Sprint("c", i)), metav1.CreateOptions{})
	}
	l.terminating = append(l.terminating, name)
	return errors.Join(err, core.Namespaces().Delete(ctx, name, metav1.DeleteOptions{}))
}

// audit compares a restarted server with what was acknowledged, and settles what was in doubt.
func (l *ledger) audit(ctx context.Context) error {
	l.floor = l.latest
	for path, want := range l.entries {
		var object metav1.PartialObjectMetadata
		serial := 0
		body, err := l.client.RESTClient().Get().AbsPath(path).SetHeader("Accept", "application/json").DoRaw(ctx)
		if err == nil {
			if err = json.Unmarshal(body, &object); err == nil {
				_, err = fmt.Sscan(object.Annotations["serial"], &serial)
			}
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		if serial != want.acknowledged && serial != want.inDoubt {
			l.errs = append(l.errs, fmt.Errorf("an acknowledged write is lost: %s has %d, want one of %v", path, serial, want))
		}
		l.entries[path] = entry{serial, serial}
	}
	services, err := l.client.CoreV1().Services("").List(ctx, metav1.ListOptions{})
	return errors.Join(errors.Join(l.errs...), err, checkAddresses(services.Items), l.checkCRD(ctx))
}

func checkAddresses(services []corev1.Service) error {
	holders := map[string]string{}
	for _, service := range services {
		for _, address := range []string{service.Spec.ClusterIP, fmt.Sprint(service.Spec.Ports[0].NodePort)} {
			if holder, held := holders[address]; held && address != "0" {
				return fmt.Errorf("%s is given twice: to %s and %s", address, holder, service.Name)
			}
			holders[address] = service.Name
		}
	}
	return nil
}

// checkCRD tries whether the schema in force is the one that is stored.
func (l *ledger) checkCRD(ctx context.Context) error {
	try := func(size int) error {
		return l.client.RESTClient().Post().AbsPath("/apis/example.com/v1/namespaces/default/gadgets").Param("dryRun", "All").
			SetHeader("Content-Type", "application/yaml").Body([]byte(gadget("trial", size))).Do(ctx).Error()
	}
	greatest := l.entries[gadgetsPath].acknowledged
	if err := try(greatest + 1); !apierrors.IsInvalid(err) {
		return errors.Join(fmt.Errorf("a gadget over the size of %d is not refused as invalid", greatest), err)
	}
	return try(greatest)
}

// checkNamespacesGone returns nil once nothing is left of the namespaces that were deleted.
func (l *ledger) checkNamespacesGone(ctx context.Context) error {
	for _, name := range l.terminating {
		_, gone := l.client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
		left, err := l.client.CoreV1().ConfigMaps(name).List(ctx, metav1.ListOptions{})
		if !apierrors.IsNotFound(gone) || err != nil || len(left.Items) > 0 {
			return errors.Join(fmt.Errorf("the deletion of %s is unfinished, with %d objects left", name, len(left.Items)), err)
		}
	}
	l.terminating = nil
	return nil
}
