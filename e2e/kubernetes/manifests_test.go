//go:build full

// Package kubernetes_test submits the manifests to a real API server. No pod runs.
package kubernetes_test

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/harelane/harelane/internal/testbed/loopback"
	"github.com/harelane/harelane/internal/testbed/process"
	"github.com/harelane/harelane/internal/testbed/wait"
)

func TestAPIServerAcceptsTheManifestsAsRestricted(t *testing.T) {
	api := startAPIServer(t)
	t.Log(api.must("version"))
	for _, folder := range []string{"base", "rabbitmq"} {
		// The namespace warns of any pod template below the restricted level, and a warning fails.
		t.Log(api.must("apply", "--validate=strict", "--warnings-as-errors", "-k", "deploy/kubernetes/"+folder))
	}

	t.Run("a careless pod template is refused", func(t *testing.T) {
		output, err := api.kubectl("create", "deployment", "careless", "--image=harelane", "--warnings-as-errors")
		if err == nil || !strings.Contains(output, "restricted") {
			t.Errorf("kubectl: %v\n%s", err, output)
		}
	})
	t.Run("applying again keeps the password", func(t *testing.T) {
		api.must("patch", "secret", "harelane", "--patch", `{"stringData":{"RABBIT_PASSWORD":"mine"}}`)
		api.must("apply", "-k", "deploy/kubernetes/base")
		if got := api.must("get", "secret", "harelane", "--template", "{{.data.RABBIT_PASSWORD | base64decode}}"); got != "mine" {
			t.Errorf("the password is now %q", got)
		}
	})
	t.Run("the KEDA folder builds", func(t *testing.T) {
		if built := api.must("kustomize", "deploy/kubernetes/keda"); !strings.Contains(built, "kind: ScaledObject") {
			t.Errorf("kustomize printed:\n%s", built)
		}
	})
}

type apiServer struct {
	t     *testing.T
	flags []string
}

func startAPIServer(t *testing.T) apiServer {
	etcdURL, peerURL := "http://"+loopback.Addr(), "http://"+loopback.Addr()
	process.Start(t, "etcd", nil,
		"--listen-client-urls="+etcdURL, "--advertise-client-urls="+etcdURL,
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL, "--initial-cluster=default="+peerURL,
	).WaitReady(etcdURL + "/health")

	certificate, port, token := loopback.NewCertificate(t), strconv.Itoa(loopback.Port()), rand.Text()
	dir := t.TempDir()
	tokens := filepath.Join(dir, "tokens.csv")
	if err := os.WriteFile(tokens, []byte(token+",admin,admin,system:masters\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	server := process.Start(t, "kube-apiserver", nil,
		"--etcd-servers="+etcdURL, "--token-auth-file="+tokens,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+port,
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24",
		"--tls-cert-file="+certificate.CertFile, "--tls-private-key-file="+certificate.KeyFile,
		"--service-account-issuer=https://localhost", "--service-account-key-file="+certificate.CertFile,
		"--service-account-signing-key-file="+certificate.KeyFile,
	)
	api := apiServer{t: t, flags: []string{
		"--kubeconfig=" + os.DevNull, "--cache-dir=" + dir, "--namespace=harelane",
		"--server=https://127.0.0.1:" + port, "--certificate-authority=" + certificate.CAFile, "--token=" + token,
	}}
	wait.Within(t, 3*time.Minute, "the API server to be ready", func() bool {
		if server.Exited() {
			t.Fatal("the API server exited")
		}
		time.Sleep(500 * time.Millisecond)
		_, err := api.kubectl("get", "--raw", "/readyz")
		return err == nil
	})
	return api
}

func (a apiServer) kubectl(args ...string) (string, error) {
	cmd := exec.Command("kubectl", append(args, a.flags...)...)
	cmd.Dir = process.Root()
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (a apiServer) must(args ...string) string {
	a.t.Helper()
	output, err := a.kubectl(args...)
	if err != nil {
		a.t.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return output
}
