version: "2"
linters:
  default: standard
  enable: [depguard, errorlint, misspell, revive, unconvert]
  exclusions:
    generated: strict
    presets: [std-error-handling]
  settings:
    # Imports run one way: cmd → server → internal/cluster → controllers → registry → validation → schemas, and registry → storage → watch.
    depguard:
      rules:
        watch:
          files: ["${base-path}/watch/**", "!$test"]
          list-mode: strict
          allow: [$gostd]
        storage:
          files: ["${base-path}/storage/**", "!$test"]
          deny:
            - &noServer {pkg: github.com/mini-apiserver/mini-apiserver/server, desc: it is a layer above}
            - &noCluster {pkg: github.com/mini-apiserver/mini-apiserver/internal/cluster, desc: it is a layer above}
            - &noControllers {pkg: github.com/mini-apiserver/mini-apiserver/controllers, desc: it is a layer above}
            - &noRegistry {pkg: github.com/mini-apiserver/mini-apiserver/registry, desc: it is a layer above}
            - &noValidation {pkg: github.com/mini-apiserver/mini-apiserver/validation, desc: it is a layer above}
            - {pkg: github.com/mini-apiserver/mini-apiserver/schemas, desc: storage knows no kinds}
            - {pkg: k8s.io/api/, desc: storage knows no kinds}
        schemas:
          files: ["${base-path}/schemas/**", "!$test"]
          deny:
            - *noServer
            - *noCluster
            - *noControllers
            - *noRegistry
            - *noValidation
            - &noStorage {pkg: github.com/mini-apiserver/mini-apiserver/storage, desc: only the registry reaches storage from here}
        validation:
          files: ["${base-path}/validation/**", "!$test"]
          deny: [*noServer, *noCluster, *noControllers, *noRegistry, *noStorage]
        registry:
          files: ["${base-path}/registry/**", "!$test"]
          deny:
            - *noServer
            - *noCluster
            - *noControllers
            - {pkg: go.etcd.io, desc: the registry knows no backend}
            - &noEtcd {pkg: github.com/mini-apiserver/mini-apiserver/storage/etcd, desc: only cmd links the etcd client}
        controllers:
          files: ["${base-path}/controllers/**", "!$test"]
          deny: [*noServer, *noCluster, *noStorage]
        cluster:
          files: ["${base-path}/internal/cluster/**", "!$test"]
          deny: [*noServer, *noEtcd]
        server:
          files: ["${base-path}/server/**", "!$test"]
          deny:
            - *noEtcd
            - {pkg: sigs.k8s.io/controller-runtime, desc: it would weigh on every user's build}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
