package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/mini-apiserver/mini-apiserver/storage/etcd"
)

// etcdFlags have the names of kube-apiserver's.
type etcdFlags struct {
	etcd.Options
	given func(flag string) bool
}

func (e *etcdFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	e.given = flags.Changed
	flags.StringSliceVar(&e.Servers, "etcd-servers", nil, "use the etcd at these `URLS` instead of a data file")
	flags.StringVar(&e.CAFile, "etcd-cafile", "", "`FILE` of the authority that signed etcd's certificates")
	flags.StringVar(&e.CertFile, "etcd-certfile", "", "`FILE` of the certificate to show to etcd")
	flags.StringVar(&e.KeyFile, "etcd-keyfile", "", "`FILE` of that certificate's key")
	flags.StringVar(&e.Prefix, "etcd-prefix", etcd.DefaultPrefix, "`PREFIX` of all keys in etcd")
	command.MarkFlagsRequiredTogether("etcd-certfile", "etcd-keyfile")
}

// chosen reports whether the data is in etcd. Any flag for etcd needs its servers: were they left out,
// or empty because of an unset variable, the data would go to a file unnoticed.
func (e *etcdFlags) chosen() (bool, error) {
	if len(e.Servers) > 0 {
		return true, nil
	}
	for _, name := range []string{"servers", "cafile", "certfile", "keyfile", "prefix", "compaction-interval"} {
		if e.given("etcd-" + name) {
			return false, errors.New("a flag for etcd is given, but --etcd-servers names no server")
		}
	}
	return false, nil
}
