package authentication

import (
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/internal/certs"
	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// configMapName is the ConfigMap in kube-system from which webhook and metrics servers learn whose certificates to trust.
const configMapName = "extension-apiserver-authentication"

// publishAuthorities makes or mends that ConfigMap. A cluster without users has none.
func publishAuthorities(ctx context.Context, cluster kind.Cluster) error {
	if cluster.Settings().Credentials.ClientCA == nil {
		return nil
	}
	clientCA, err := cluster.Settings().Credentials.ClientCA()
	if err != nil {
		return err
	}
	target := kind.Target{
		Resource:   corev1.SchemeGroupVersion.WithResource("configmaps"),
		Namespace:  metav1.NamespaceSystem,
		Unadmitted: true, // its namespace is seeded at the same time
	}
	stored := kind.Get[corev1.ConfigMap](cluster, "configmaps", target.Namespace, configMapName)
	if stored == nil {
		created := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: target.Namespace, Name: configMapName}}
		if err := addAuthorities(created, clientCA); err != nil {
			return err
		}
		if err := cluster.Create(ctx, target, created); !apierrors.IsAlreadyExists(err) {
			return err
		}
	} else {
		wanted := stored.DeepCopy()
		if err := addAuthorities(wanted, clientCA); err != nil {
			return err
		}
		if maps.Equal(wanted.Data, stored.Data) || ptr.Deref(stored.Immutable, false) {
			return nil
		}
	}
	target.Name = configMapName
	_, err = cluster.Update(ctx, target, func(w *kind.Write) error {
		return addAuthorities(w.Object.(*corev1.ConfigMap), clientCA)
	})
	if err != nil {
		return fmt.Errorf("update the ConfigMap %s: %w", configMapName, err)
	}
	return nil
}

// addAuthorities keeps what is there, since each replica may have an authority of its own.
func addAuthorities(configMap *corev1.ConfigMap, clientCA []byte) error {
	const clientKey, proxyKey = "client-ca-file", "requestheader-client-ca-file"
	data := map[string]string{
		"requestheader-allowed-names":        `["front-proxy-client"]`,
		"requestheader-username-headers":     `["X-Remote-User"]`,
		"requestheader-group-headers":        `["X-Remote-Group"]`,
		"requestheader-extra-headers-prefix": `["X-Remote-Extra-"]`,
	}
	maps.Copy(data, configMap.Data)
	if data[proxyKey] == "" {
		// Readers need an authority here. This server proxies nothing, so nobody keeps the key.
		unused, err := certs.Open("")
		if err != nil {
			return err
		}
		data[proxyKey] = string(unused.CertPEM)
	}
	bundle := []byte(data[clientKey])
	for block, rest := pem.Decode(clientCA); block != nil; block, rest = pem.Decode(rest) {
		if encoded := pem.EncodeToMemory(block); !bytes.Contains(bundle, encoded) {
			bundle = slices.Concat(encoded, bundle)
		}
	}
	if len(bundle) == 0 { // over plain HTTP no client certificate is accepted
		bundle = []byte(data[proxyKey])
	}
	data[clientKey] = string(bundle)
	configMap.Data = data
	return nil
}

func keepAuthoritiesPublished(ctx context.Context, cluster kind.Cluster) {
	key := storage.Range{Resource: "configmaps", Namespace: metav1.NamespaceSystem, Name: configMapName}
	for cluster.Settings().Credentials.ClientCA != nil && ctx.Err() == nil {
		_, changes := cluster.Store().Follow(key)
		if err := publishAuthorities(ctx, cluster); err == nil {
			select {
			case <-changes.Ready():
			case <-ctx.Done():
			}
		} else if ctx.Err() == nil {
			cluster.Settings().Log.Warn("cannot restore a system object", zap.Error(err))
			sysutil.Sleep(ctx, 10*time.Second)
		}
		changes.Close()
	}
}
