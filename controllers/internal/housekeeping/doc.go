// Package housekeeping holds the controllers that tidy up after every kind: the garbage collector (collector.go,
// ownership.go), the emptying of namespaces (namespace.go), the objects that each namespace starts with (defaults.go)
// and the usage shown by quotas (quota.go).
//
// Start reading at census.go, which tells them of changes to objects of any kind.
package housekeeping
