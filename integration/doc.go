// Package integration tests the built binary through real clients: kubectl, client-go, controller-runtime's
// own suites and etcd. It also holds the crash tests and the benchmarks.
//
// It is a module of its own so that its heavy dependencies stay out of users' builds.
// Start reading at server_test.go, which starts the binary.
package integration
