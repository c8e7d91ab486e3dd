# Every target needs only Go and make, unless its comment says otherwise.

.PHONY: run build test generate

run: build
	bin/mini-apiserver serve $(FLAGS)

# gRPC's debug pages use templates, which keep the linker from dropping unused methods.
TAGS := grpcnotrace

# Only a debugger needs the tables that -w leaves out. Stack traces and profiles keep their names.
build:
	go build -tags $(TAGS) -ldflags=-w -o bin/mini-apiserver ./cmd/mini-apiserver

# The tags are those of the binary, so that no package is compiled twice. Most integration tests wait for other
# processes, so more of them run at once than there are cores.
test:
	go test -tags $(TAGS) ./...
	go test -C integration -tags $(TAGS) -count=1 -parallel 8 ./...
	go test -C examples -tags $(TAGS) ./...

generate:
	go generate ./...

MODULES := . integration examples

lint:
	for module in $(MODULES); do (cd $$module && go vet ./... && "$(CURDIR)/.ci/golangci-lint" run ./...) || exit; done

# The tests under the race detector, the built server included. This needs a C compiler.
race:
	GOFLAGS="$(GOFLAGS) -race" $(MAKE) test

# The packages in which goroutines meet.
CONCURRENT := ./watch ./storage ./server/internal/gather ./server/servertest ./controllers/internal/loop \
	./controllers/internal/scheduler ./internal/cluster/... ./internal/check ./internal/ui/history

race-quick:
	go test -race -tags $(TAGS) $(CONCURRENT)

VERSION ?= $(shell git describe --tags --always --dirty)
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64 windows-arm64

# Static binaries in dist, with their checksums. This needs git, unless VERSION is given, and sha256sum or shasum.
dist:
	rm -rf dist
	for platform in $(PLATFORMS); do \
		export CGO_ENABLED=0 GOOS=$${platform%-*} GOARCH=$${platform#*-}; \
		go build -tags $(TAGS) -trimpath -ldflags "-s -X $$(go list -m)/internal/profile.buildVersion=$(VERSION)" \
			-o "dist/mini-apiserver-$(VERSION)-$$platform$$(go env GOEXE)" ./cmd/mini-apiserver || exit; \
	done
	cd dist && $$(command -v sha256sum || echo shasum -a 256) mini-apiserver-* >SHA256SUMS

.PHONY: lint race race-quick dist

# controller-runtime's own suites, on the stand-in for envtest. The tests that are skipped download an old Kubernetes.
QUICK_SUITES := builder client client/apiutil controller/controllerutil envtest webhook
SUITES := $(QUICK_SUITES) cache cluster controller handler internal/controller internal/recorder \
	manager manager/internal/integration metrics/filters reconcile source

envtest-suites-quick: SUITES := $(QUICK_SUITES)
envtest-suites envtest-suites-quick: build
	assets=$$(bin/mini-apiserver envtest --cache-dir bin) && KUBEBUILDER_ASSETS=$$assets \
		go test -C integration -tags $(TAGS) -vet=off -p 1 -count=1 -skip /aggregatedDiscovery=false \
		$(addprefix sigs.k8s.io/controller-runtime/pkg/,$(SUITES))

.PHONY: envtest-suites envtest-suites-quick

# The comparison with the real control plane in KUBEBUILDER_ASSETS. This needs Linux. A full run rewrites the
# figures in docs/performance.md. FLAGS=-short is a quick trial, and FLAGS=-etcd also runs this server on etcd.
bench: build
	go run -C integration -tags $(TAGS) ./bench -page ../docs/performance.md $(FLAGS)

# The plans a second of docs/explore.md: in process, then as a program. This needs kubectl.
bench-explore: build
	go build -C examples -tags $(TAGS) -o ../bin/database ./database/cmd
	go test -C examples -tags $(TAGS) -count=1 -v -run '^TestExplore$$' ./database | grep 'plans a second'
	cd examples/database && KUBE_FEATURE_WatchListClient=false \
		../../bin/mini-apiserver explore --load crd.yaml --scenario lifecycle.sh -- ../../bin/database

# What the tables of internal/profile lack for the release of the real kube-apiserver in KUBEBUILDER_ASSETS.
compare-release:
	go run -C integration -tags $(TAGS) ./comparerelease

# The controllers against the real kube-controller-manager and kube-scheduler in KUBEBUILDER_ASSETS. FLAGS=-h says more.
differential:
	go run -C integration -tags $(TAGS) ./differential $(FLAGS)

.PHONY: bench bench-explore compare-release differential

# The long forms of the checks in docs/reliability.md. SEED varies what the clients do.
SEED ?= 1
HISTORIES ?= 20
KILLS ?= 200
FUZZTIME ?= 1m
LONG_TEST = go test -C integration -tags $(TAGS) -count=1 -timeout 2h -v

long: histories crashes crash-points soak

histories:
	$(LONG_TEST) -run '^TestHistories' -histories $(HISTORIES) -seed $(SEED)

crashes:
	$(LONG_TEST) -run '^TestCrashes' -kills $(KILLS) -seed $(SEED)

crash-points:
	go test ./controllers -count 1 -v -run '^TestACrashAfterAnyCommit' -crash-seeds 5

soak:
	$(LONG_TEST) -run '^TestSoak' -soak 10m

# Each fuzz target in turn. A server's coverage varies from run to run, so shrinking an input would take all the time.
fuzz:
	for file in $$(grep -rl --include='*_test.go' '^func Fuzz' .); do for target in $$(sed -n 's/^func \(Fuzz[A-Za-z]*\).*/\1/p' $$file); do \
		echo $$target; go test $$(dirname $$file) -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 10x $(FLAGS) || exit; \
	done; done

.PHONY: long histories crashes crash-points soak fuzz

# Records what is new of the public surface. From then on it is promised for good.
surface:
	.ci/surface record
	go test -C integration -tags $(TAGS) -count=1 -run TestTheSurfaceOnlyGrows . -record-surface

.PHONY: surface
