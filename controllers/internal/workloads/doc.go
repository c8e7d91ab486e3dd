// Package workloads holds the controllers that run pods, and those that scale and protect them.
//
// Each kind has files named for it, and replicas.go is the simplest to start reading at. What they share is in
// base.go (a kind's cache and queue), family.go (who belongs to whom), pods.go (making, judging and removing pods)
// and revisions.go (the history of a template).
package workloads
