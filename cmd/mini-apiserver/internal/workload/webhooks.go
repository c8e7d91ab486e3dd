package workload

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/certs"
	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
)

const renewInterval, leaseSeconds = 5 * time.Second, 30

// WriteCertificate puts a certificate for every Service of the namespace where controller-runtime looks for one,
// given that tempDir is the process's folder for temporary files. It returns the authority, as PEM.
func (w *Workload) WriteCertificate(tempDir string) (caBundle []byte, err error) {
	authority, err := certs.Open("")
	if err != nil {
		return nil, err
	}
	services := "*." + w.Namespace + ".svc"
	serving, err := authority.Serving([]string{services, services + ".cluster.local", "localhost", "127.0.0.1"})
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(tempDir, "k8s-webhook-server", "serving-certs")
	return authority.CertPEM, errors.Join(
		os.MkdirAll(dir, 0o700),
		os.WriteFile(filepath.Join(dir, "ca.crt"), authority.CertPEM, 0o600),
		os.WriteFile(filepath.Join(dir, "tls.crt"), serving.CertPEM, 0o600),
		os.WriteFile(filepath.Join(dir, "tls.key"), serving.KeyPEM, 0o600),
	)
}

// TakeWebhooks has the cluster send the webhook calls of the pod's Services to loopback, until stop is called: to port,
// or if that is zero to each Service's target port. While another process has them, it waits its turn.
func (w *Workload) TakeWebhooks(ctx context.Context, caBundle []byte, port int32) (stop func(), err error) {
	template := w.deployment.Spec.Template
	pod := apiutil.LocalPod{Namespace: w.Namespace, Labels: template.Labels, Port: port, CABundle: string(caBundle)}
	pod.NamedPorts = map[string]int32{}
	for _, container := range template.Spec.Containers {
		for _, port := range container.Ports {
			if port.Name != "" {
				pod.NamedPorts[port.Name] = port.ContainerPort
			}
		}
	}
	announcement, err := json.Marshal(pod)
	if err != nil {
		return nil, err
	}
	// The holder is named by a port that closes with it, so that a successor need not wait for a killed one's Lease.
	presence, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l := &lease{w.client, "mini-apiserver-run." + w.Namespace + "." + w.Name, presence.Addr().String(), string(announcement)}
	if err := l.renew(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("take the webhooks of %s/%s: %w", w.Namespace, w.Name, err), presence.Close())
	}

	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() {
		for conn, err := presence.Accept(); err == nil; conn, err = presence.Accept() {
			_ = conn.Close()
		}
	})
	running.Go(func() {
		for sysutil.Sleep(ctx, renewInterval) {
			_ = l.renew(context.WithoutCancel(ctx)) // the cluster may be restarting
		}
	})
	return func() {
		cancel()
		_ = presence.Close()
		running.Wait()
		l.release()
	}, nil
}

// lease announces an [apiutil.LocalPod].
type lease struct {
	client                     *rest.RESTClient
	name, holder, announcement string
}

func (l *lease) request(method string) *rest.Request {
	const leases = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
	return l.client.Verb(method).AbsPath(leases, l.name).Timeout(renewInterval)
}

func (l *lease) renew(ctx context.Context) error {
	var current coordinationv1.Lease
	if err := decode(ctx, l.request("GET"), &current); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	holder := apiutil.Deref(current.Spec.HolderIdentity)
	if holder != l.holder && apiutil.LocalPodOf(&current) != nil && isPresent(holder) {
		return nil
	}
	body, err := json.Marshal(coordinationv1.Lease{
		TypeMeta:   metav1.TypeMeta{APIVersion: "coordination.k8s.io/v1", Kind: "Lease"},
		ObjectMeta: metav1.ObjectMeta{Name: l.name, Annotations: map[string]string{apiutil.LocalPodAnnotation: l.announcement}},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity:       &l.holder,
			LeaseDurationSeconds: new(int32(leaseSeconds)),
			RenewTime:            new(metav1.NowMicro()),
		},
	})
	if err != nil {
		return err
	}
	apply := l.request("PATCH").SetHeader("Content-Type", string(types.ApplyPatchType))
	return apply.Param("fieldManager", "mini-apiserver-run").Param("force", "true").Body(body).Do(ctx).Error()
}

// release may fail, and then the Lease expires.
func (l *lease) release() {
	var current coordinationv1.Lease
	if decode(context.Background(), l.request("GET"), &current) == nil && apiutil.Deref(current.Spec.HolderIdentity) == l.holder {
		l.request("DELETE").Do(context.Background())
	}
}

func isPresent(holder string) bool {
	if address, err := netip.ParseAddrPort(holder); err != nil || !address.Addr().IsLoopback() {
		return false
	}
	conn, err := net.DialTimeout("tcp", holder, time.Second)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}
