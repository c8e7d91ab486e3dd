// Package credentials has the controllers that issue credentials: the tokens in service accounts' Secrets, and the
// certificates of Kubernetes' built-in signers.
package credentials

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
)

type tokenController struct {
	mgr      *loop.Manager
	secrets  *loop.Cache[*corev1.Secret]
	accounts *loop.Cache[*corev1.ServiceAccount]
}

// tokenKey names a token Secret and its account, which is needed after the Secret is gone.
type tokenKey struct{ secret, account loop.Key }

// Tokens fills in each Secret of the type kubernetes.io/service-account-token, and deletes it with its account.
func Tokens(mgr *loop.Manager) {
	c := &tokenController{mgr, loop.Watch[*corev1.Secret](mgr), loop.Watch[*corev1.ServiceAccount](mgr)}
	queue := loop.NewQueue(mgr, "serviceaccount-token", c.sync)
	enqueue := func(secret *corev1.Secret) {
		if secret.Type == corev1.SecretTypeServiceAccountToken {
			queue.Add(tokenKey{loop.KeyOf(secret), accountOf(secret)})
		}
	}
	byAccount := c.secrets.Index("serviceAccount", func(secret *corev1.Secret) []string {
		if secret.Type != corev1.SecretTypeServiceAccountToken {
			return nil
		}
		return []string{accountOf(secret).String()}
	})
	c.secrets.OnEither(enqueue)
	c.accounts.OnEither(func(account *corev1.ServiceAccount) {
		for _, secret := range byAccount.List(loop.KeyOf(account).String()) {
			enqueue(secret)
		}
	})
}

func accountOf(secret *corev1.Secret) loop.Key {
	return loop.Key{Namespace: secret.Namespace, Name: secret.Annotations[corev1.ServiceAccountNameKey]}
}

func (c *tokenController) sync(ctx context.Context, key tokenKey) error {
	secret, account := c.secrets.Get(key.secret), c.accounts.Get(key.account)
	if secret == nil {
		return c.removeReference(ctx, account, key.secret.Name)
	}
	if secret.Type != corev1.SecretTypeServiceAccountToken || accountOf(secret) != key.account {
		return nil
	}
	uid, token := secret.Annotations[corev1.ServiceAccountUIDKey], secret.Data[corev1.ServiceAccountTokenKey]
	switch {
	case account != nil && (uid == "" || uid == string(account.UID)):
		return c.fill(ctx, secret, account)
	case uid != "" && len(token) > 0 && !c.mgr.Registry.HasSigned(string(token)):
		return nil // another cluster filled it in, and a dump may well lack the account
	default:
		return c.secrets.Delete(ctx, secret)
	}
}

func (c *tokenController) fill(ctx context.Context, secret *corev1.Secret, account *corev1.ServiceAccount) error {
	filled := secret.DeepCopy()
	if filled.Data == nil {
		filled.Data = map[string][]byte{}
	}
	if len(c.mgr.RootCA) > 0 {
		filled.Data[corev1.ServiceAccountRootCAKey] = c.mgr.RootCA
	}
	if len(filled.Data[corev1.ServiceAccountNamespaceKey]) == 0 {
		filled.Data[corev1.ServiceAccountNamespaceKey] = []byte(secret.Namespace)
	}
	if len(filled.Data[corev1.ServiceAccountTokenKey]) == 0 {
		token, err := c.mgr.Registry.SignSecretToken(ctx, account, secret.Name)
		if err != nil {
			return err
		}
		filled.Data[corev1.ServiceAccountTokenKey] = []byte(token)
	}
	if ptr.Deref(secret.Immutable, false) || equality.Semantic.DeepEqual(filled.Data, secret.Data) {
		return nil
	}
	filled.Annotations[corev1.ServiceAccountUIDKey] = string(account.UID)
	return c.secrets.Update(ctx, filled)
}

func (c *tokenController) removeReference(ctx context.Context, account *corev1.ServiceAccount, secret string) error {
	isSecret := func(reference corev1.ObjectReference) bool { return reference.Name == secret }
	if account == nil || !slices.ContainsFunc(account.Secrets, isSecret) {
		return nil
	}
	account = account.DeepCopy()
	account.Secrets = slices.DeleteFunc(account.Secrets, isSecret)
	return c.accounts.Update(ctx, account)
}
