package pods

import "github.com/mini-apiserver/mini-apiserver/registry/internal/kind"

func eviction() kind.Subresource { return kind.Subresource{Name: "eviction"} }
