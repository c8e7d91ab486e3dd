package main

import (
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// controlPlane is the real programs.
type controlPlane struct {
	envtest.Environment
	dir      string
	programs []*exec.Cmd
}

func (c *controlPlane) start() (err error) {
	assets := os.Getenv("KUBEBUILDER_ASSETS")
	for _, program := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		if _, err := os.Stat(filepath.Join(assets, program)); assets == "" || err != nil {
			return fmt.Errorf("KUBEBUILDER_ASSETS must name a folder that holds the real %s", program)
		}
	}
	c.UseExistingCluster = new(false)
	c.ControlPlaneStartTimeout = 5 * time.Minute
	c.ControlPlaneStopTimeout = 2 * time.Minute
	c.ControlPlane.GetAPIServer().Configure().Disable("disable-admission-plugins").
		Set("service-cluster-ip-range", "10.0.0.0/16").Set("bind-address", "127.0.0.1")
	if _, err := c.Start(); err != nil {
		return err
	}
	if c.dir, err = os.MkdirTemp("", "differential"); err != nil {
		return err
	}
	kubeconfig, ca := filepath.Join(c.dir, "kubeconfig"), filepath.Join(c.dir, "ca")
	if err := errors.Join(os.WriteFile(kubeconfig, c.KubeConfig, 0o600), writeAuthority(ca)); err != nil {
		return err
	}

	for program, flags := range map[string][]string{
		"kube-scheduler": nil,
		"kube-controller-manager": {
			"--controllers=*,-attachdetach,-ttl", "--flex-volume-plugin-dir=" + filepath.Join(c.dir, "plugins"),
			"--root-ca-file=" + ca + ".crt", "--service-account-private-key-file=" + ca + ".key",
			"--cluster-signing-cert-file=" + ca + ".crt", "--cluster-signing-key-file=" + ca + ".key",
			// The nodes send no heartbeats, and the objects of one scenario must not hold up those of another.
			"--node-monitor-grace-period=24h", "--node-startup-grace-period=24h", "--large-cluster-size-threshold=0",
			"--node-eviction-rate=1000", "--secondary-node-eviction-rate=1000",
		},
	} {
		command := exec.Command(filepath.Join(assets, program), append(flags, "--kubeconfig="+kubeconfig,
			"--secure-port=0", "--leader-elect=false", "--kube-api-qps=1000", "--kube-api-burst=1000")...)
		if *verbose {
			command.Stderr = os.Stderr
		}
		if err := command.Start(); err != nil {
			return err
		}
		c.programs = append(c.programs, command)
	}
	return nil
}

// writeAuthority makes the files PATH.crt and PATH.key.
func writeAuthority(path string) error {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return err
	}
	ca, err := cert.NewSelfSignedCACert(cert.Config{CommonName: "differential"}, key)
	if err != nil {
		return err
	}
	caPEM, caErr := cert.EncodeCertificates(ca)
	keyPEM, keyErr := keyutil.MarshalPrivateKeyToPEM(key)
	return errors.Join(caErr, keyErr, cert.WriteCert(path+".crt", caPEM), keyutil.WriteKey(path+".key", keyPEM))
}

// stop ends as much as has been started.
func (c *controlPlane) stop() (err error) {
	for _, program := range c.programs {
		err = errors.Join(err, program.Process.Kill())
		_ = program.Wait() // it reports the signal
	}
	if c.Config != nil {
		err = errors.Join(err, c.Stop())
	}
	return errors.Join(err, os.RemoveAll(c.dir))
}
