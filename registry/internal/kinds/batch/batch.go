// Package batch holds the kinds of batch: CronJob and Job.
package batch

import "github.com/mini-apiserver/mini-apiserver/registry/internal/kind"

// Group returns the API group's kinds.
func Group() kind.Group {
	return kind.Group{Kinds: []*kind.Kind{cronJobs(), jobs()}}
}
