// Package managertest holds what the examples' tests need to run a controller-runtime manager, also inside
// testing/synctest. It is short, to be copied.
package managertest

import (
	"context"
	"testing"

	"github.com/go-logr/logr"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
)

// Prepare is for TestMain.
func Prepare() {
	ctrl.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	// The second handler paces errors by the real clock, which inside a bubble means sleeping for years.
	utilruntime.ErrorHandlers = utilruntime.ErrorHandlers[:1]
}

// Run runs a manager until stop is called or the test ends.
func Run(t *testing.T, config *rest.Config, options ctrl.Options, setUp func(ctrl.Manager) error) (stop func()) {
	t.Helper()
	options.Metrics.BindAddress = "0"                 // an open port would stop the virtual clock
	options.Controller.SkipNameValidation = new(true) // each test has a controller of the same name
	manager, err := ctrl.NewManager(config, options)
	Must(t, err)
	Must(t, setUp(manager))

	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := manager.Start(ctx); err != nil {
			t.Errorf("the manager failed: %v", err)
		}
	}()
	stop = func() {
		cancel()
		<-stopped
	}
	t.Cleanup(stop)
	return stop
}

// Must ends the test if there is an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
