# Every target needs only Go and make, unless its comment says otherwise.

.PHONY: run build test generate

run: build
	bin/mini-apiserver serve $(FLAGS)

build:
	go build -o bin/mini-apiserver ./cmd/mini-apiserver

test:
	go test ./...
	go test -C integration -count=1 ./...

generate:
	go generate ./...
