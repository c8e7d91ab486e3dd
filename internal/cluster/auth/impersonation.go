package auth

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

// impersonate returns the user as whom a caller acts, which is the caller unless the headers name another.
func (g *Gate) impersonate(r *http.Request, caller authenticationv1.UserInfo) (authenticationv1.UserInfo, error) {
	as := requestedUser(r.Header)
	if as.Username == "" {
		if as.UID != "" || as.Groups != nil || as.Extra != nil {
			return caller, apierrors.NewBadRequest("groups, a UID or extras were requested without impersonating a user")
		}
		return caller, nil
	}
	for _, access := range partsOf(as) {
		access.User, access.Verb = caller, "impersonate"
		if err := g.Registry.Authorize(r.Context(), access); err != nil {
			return caller, err
		}
	}
	if namespace, _, err := serviceaccount.SplitUsername(as.Username); err == nil && as.Groups == nil {
		as.Groups = serviceaccount.MakeGroupNames(namespace)
	}
	if as.Username == user.Anonymous {
		as.Groups = withGroup(as.Groups, user.AllUnauthenticated)
	} else if !slices.Contains(as.Groups, user.AllUnauthenticated) {
		as.Groups = withGroup(as.Groups, user.AllAuthenticated)
	}
	return as, nil
}

func requestedUser(header http.Header) authenticationv1.UserInfo {
	as := authenticationv1.UserInfo{
		Username: header.Get(authenticationv1.ImpersonateUserHeader), UID: header.Get(authenticationv1.ImpersonateUIDHeader),
		Groups: header[authenticationv1.ImpersonateGroupHeader],
	}
	for name, values := range header {
		key, isExtra := strings.CutPrefix(name, authenticationv1.ImpersonateUserExtraHeaderPrefix)
		if !isExtra {
			continue
		}
		key = strings.ToLower(key)
		if unescaped, err := url.PathUnescape(key); err == nil {
			key = unescaped
		}
		if as.Extra == nil {
			as.Extra = map[string]authenticationv1.ExtraValue{}
		}
		as.Extra[key] = append(as.Extra[key], values...)
	}
	return as
}

// partsOf returns each thing about a user that takes a right of its own to impersonate.
func partsOf(as authenticationv1.UserInfo) []registry.Access {
	parts := []registry.Access{{Resource: "users", Name: as.Username}}
	if namespace, name, err := serviceaccount.SplitUsername(as.Username); err == nil {
		parts[0] = registry.Access{Resource: "serviceaccounts", Namespace: namespace, Name: name}
	}
	for _, group := range as.Groups {
		parts = append(parts, registry.Access{Resource: "groups", Name: group})
	}
	for key, values := range as.Extra {
		for _, value := range values {
			parts = append(parts, registry.Access{Group: authenticationv1.GroupName, Resource: "userextras", Subresource: key, Name: value})
		}
	}
	if as.UID != "" {
		parts = append(parts, registry.Access{Group: authenticationv1.GroupName, Resource: "uids", Name: as.UID})
	}
	return parts
}
