// Command bench runs one workload against mini-apiserver and against kube-apiserver with etcd, in turn, checks
// every answer, and prints medians and ratios. It needs Linux, whose /proc has the CPU time and memory.
//
// Start reading at workload.go and cluster.go for what is compared, and at scale.go for what is tried on large stores.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
)

// bench is one run of the program.
type bench struct {
	binary, assets string
	short          bool
	onlyCheck      bool
	// folder holds the servers' data, and is removed at the end.
	folder string
	report report
}

func main() {
	var b bench
	flag.StringVar(&b.binary, "server", "../bin/mini-apiserver", "the `PROGRAM` to measure")
	flag.StringVar(&b.assets, "assets", os.Getenv("KUBEBUILDER_ASSETS"), "the `FOLDER` that holds the real programs")
	flag.BoolVar(&b.short, "short", false, "run a tenth of the workload, to see that it works")
	onEtcd := flag.Bool("etcd", false, "also measure mini-apiserver on the reference's etcd program")
	flag.BoolVar(&b.onlyCheck, "check", false, "measure only the check command, also on the files that are named")
	page := flag.String("page", "", "rewrite the figures in this Markdown `FILE`, and the chart beside it")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.run(ctx, *onEtcd, *page)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(ctx context.Context, onEtcd bool, page string) (err error) {
	if b.assets == "" {
		return errors.New("set KUBEBUILDER_ASSETS to a folder that holds etcd, kube-apiserver, " +
			"kube-controller-manager and kube-scheduler")
	}
	for _, program := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		if _, err := os.Stat(filepath.Join(b.assets, program)); err != nil {
			return fmt.Errorf("a program to compare with is missing: %w", err)
		}
	}
	// Not the folder for temporary files, which is often in memory, where a sync costs nothing.
	if b.folder, err = os.MkdirTemp(".", "bench-data-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.folder)) }()
	if err := b.writeCredentials(); err != nil {
		return err
	}

	if b.onlyCheck {
		return b.compareCheck(ctx, flag.Args())
	}
	subjects := []subject{reference, onDisk, inMemory}
	if onEtcd {
		subjects = append(subjects, withEtcd)
	}
	// A virtual machine's speed drifts by the minute, so the subjects take turns more than once.
	const passes = 3
	for _, s := range slices.Repeat(subjects, b.sized(passes)) {
		log.Println("measuring", s)
		if err := b.compare(ctx, s); err != nil {
			return fmt.Errorf("%s: %w", s, err)
		}
	}
	for _, s := range subjects {
		log.Println("measuring the whole cluster of", s)
		if err := b.wholeCluster(ctx, s); err != nil {
			return fmt.Errorf("the whole cluster of %s: %w", s, err)
		}
	}
	log.Println("measuring large stores")
	if err := b.scale(ctx); err != nil {
		return fmt.Errorf("large stores: %w", err)
	}

	figures := b.report.markdown(subjects, b.short)
	fmt.Print(figures)
	if page == "" || b.short {
		return nil
	}
	return rewritePage(page, figures, b.report.chart())
}

// sized returns a count of the full run, or that of a short one.
func (b *bench) sized(full int) int {
	if b.short {
		return max(full/10, 1)
	}
	return full
}
