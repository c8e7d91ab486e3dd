// Command cmd runs the database operator on the cluster of KUBECONFIG. Its one optional argument is a variant.
package main

import (
	"log"
	"os"
	"slices"

	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/mini-apiserver/mini-apiserver/examples/database"
)

func main() {
	var variant database.Variant
	if len(os.Args) > 1 {
		variant = database.Variant(os.Args[1])
		if database.Bugs[variant] == "" && !slices.Contains(database.Habits, variant) {
			log.Fatalf("there is no variant %q; see variants.go", variant)
		}
	}
	ctrl.SetLogger(klog.Background())
	log.Fatal(database.Run(ctrl.SetupSignalHandler(), ctrl.GetConfigOrDie(), variant))
}
