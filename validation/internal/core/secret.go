package core

import (
	"crypto/tls"
	"encoding/json"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func secretRules() rule.Set {
	return rule.For[*corev1.Secret]{
		Object: func(secret *corev1.Secret) field.ErrorList {
			errs, size := validateKeys("data", secret.Data)
			if size > corev1.MaxSecretSize {
				errs = append(errs, field.TooLong(field.NewPath("data"), nil, corev1.MaxSecretSize))
			}
			return append(errs, validateSecretType(secret)...)
		},
		Update: func(secret, old *corev1.Secret) field.ErrorList {
			errs := rule.Immutable(secret.Type, old.Type, field.NewPath("type"))
			if !ptr.Deref(old.Immutable, false) {
				return errs
			}
			return slices.Concat(errs,
				forbidChange("immutable", !ptr.Equal(secret.Immutable, old.Immutable)),
				// As on a cluster, an empty map differs from none here.
				forbidChange("data", !reflect.DeepEqual(secret.Data, old.Data)))
		},
		Warnings: func(secret, _ *corev1.Secret, _ string) []string {
			if secret.Type != corev1.SecretTypeTLS {
				return nil
			}
			// The library's own error can quote from the data.
			if _, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey]); err != nil {
				return []string{"tls: tls.crt and tls.key are not a certificate and its private key in PEM form"}
			}
			return nil
		},
	}
}

func validateSecretType(secret *corev1.Secret) field.ErrorList {
	data := field.NewPath("data")
	missing := func(keys ...string) (errs field.ErrorList) {
		for _, key := range keys {
			if _, ok := secret.Data[key]; !ok {
				errs = append(errs, field.Required(data.Key(key), ""))
			}
		}
		return errs
	}
	needJSON := func(key string) field.ErrorList {
		if value, ok := secret.Data[key]; ok && json.Unmarshal(value, new(map[string]any)) != nil {
			return field.ErrorList{field.Invalid(data.Key(key), "<secret contents redacted>", "must be a JSON object")}
		}
		return missing(key)
	}
	switch secret.Type {
	case corev1.SecretTypeServiceAccountToken:
		if secret.Annotations[corev1.ServiceAccountNameKey] == "" {
			return field.ErrorList{field.Required(rule.Annotations().Key(corev1.ServiceAccountNameKey), "")}
		}
	case corev1.SecretTypeDockercfg:
		return needJSON(corev1.DockerConfigKey)
	case corev1.SecretTypeDockerConfigJson:
		return needJSON(corev1.DockerConfigJsonKey)
	case corev1.SecretTypeBasicAuth:
		if errs := missing(corev1.BasicAuthUsernameKey, corev1.BasicAuthPasswordKey); len(errs) == 2 {
			return errs // either one will do
		}
	case corev1.SecretTypeSSHAuth:
		if len(secret.Data[corev1.SSHAuthPrivateKey]) == 0 {
			return field.ErrorList{field.Required(data.Key(corev1.SSHAuthPrivateKey), "")}
		}
	case corev1.SecretTypeTLS:
		return missing(corev1.TLSCertKey, corev1.TLSPrivateKeyKey)
	}
	return nil
}
