// Package housekeeping holds the controllers that deal with every kind: the garbage collector (garbagecollector.go,
// graph.go), the deletion of namespaces (namespace.go), the objects that each namespace starts with (defaults.go)
// and the status of ResourceQuotas (quota.go).
//
// Start reading at informers.go, which caches the metadata of all objects for them.
package housekeeping
