//go:build unix

package dockerclient_test

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/glovebox/glovebox/images/dockerclient"
	"github.com/glovebox/glovebox/internal/testutil"
)

var constructors = map[string]func() (*dockerclient.Client, error){
	"NewFromEnv": dockerclient.NewFromEnv,
	"NewFromCLI": dockerclient.NewFromCLI,
}

// newSocketPath avoids t.TempDir, whose paths can exceed the length limit of a Unix socket address.
func newSocketPath(t *testing.T) string {
	t.Helper()
	directory := testutil.Must(os.MkdirTemp("", "dockerclient-"))
	t.Cleanup(func() { _ = os.RemoveAll(directory) })
	return filepath.Join(directory, "daemon.sock")
}

// startFakeDaemon returns the address of a daemon that has the image "present", with the ID imageID.
func startFakeDaemon(t *testing.T, imageID string) string {
	t.Helper()
	mux := http.NewServeMux()
	mux.HandleFunc("/_ping", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Api-Version", "1.44") })
	mux.HandleFunc("/v1.44/images/present/json", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"Id": %q}`, imageID)
	})
	mux.HandleFunc("/v1.44/images/corrupt/json", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "no such image layer", http.StatusInternalServerError)
	})
	socketPath := newSocketPath(t)
	listener := testutil.Must(net.Listen("unix", socketPath))
	server := &http.Server{Handler: mux}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return "unix://" + socketPath
}

// setDockerEnv sets DOCKER_HOST to host, and gives the docker command an empty configuration.
func setDockerEnv(t *testing.T, host string) {
	t.Helper()
	_, err := exec.LookPath("docker")
	testutil.RequirePrerequisite(t, "the docker command", err)
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	t.Setenv("DOCKER_HOST", host)
	for _, name := range []string{"DOCKER_CONTEXT", "DOCKER_API_VERSION", "DOCKER_CERT_PATH", "DOCKER_TLS_VERIFY"} {
		t.Setenv(name, "")
	}
}

// selectContext creates a CLI context for host, and makes it the current one.
func selectContext(t *testing.T, host string) {
	t.Helper()
	for _, args := range [][]string{
		{"context", "create", "fake", "--docker", "host=" + host},
		{"context", "use", "fake"},
	} {
		if output, err := exec.CommandContext(t.Context(), "docker", args...).CombinedOutput(); err != nil {
			t.Fatalf("docker %v: %v\n%s", args, err, output)
		}
	}
}

func openClient(t *testing.T, newClient func() (*dockerclient.Client, error)) *dockerclient.Client {
	t.Helper()
	client := testutil.Must(newClient())
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func requireErrorType[E error](t *testing.T, err error) E {
	t.Helper()
	typedErr, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("expected a %T, got %T: %v", typedErr, err, err)
	}
	return typedErr
}

func TestNewFromCLI_FollowsCurrentContext(t *testing.T) {
	setDockerEnv(t, "")
	selectContext(t, startFakeDaemon(t, "from-context"))
	image, err := openClient(t, dockerclient.NewFromCLI).InspectImage(t.Context(), "present")
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, image.ID, "from-context")
}

func TestNewFromEnv_IgnoresCurrentContext(t *testing.T) {
	setDockerEnv(t, "")
	defaultHost := openClient(t, dockerclient.NewFromEnv).DaemonHost()
	selectContext(t, startFakeDaemon(t, "from-context"))
	testutil.AssertEqual(t, openClient(t, dockerclient.NewFromEnv).DaemonHost(), defaultHost)
}

func TestInspectImage_ClassifiesResponses(t *testing.T) {
	for name, newClient := range constructors {
		t.Run(name, func(t *testing.T) {
			setDockerEnv(t, startFakeDaemon(t, "from-host"))
			client := openClient(t, newClient)
			testutil.RequireNoError(t, client.CheckConnection(t.Context()))

			image, err := client.InspectImage(t.Context(), "present")
			testutil.RequireNoError(t, err)
			testutil.AssertEqual(t, image.ID, "from-host")

			_, err = client.InspectImage(t.Context(), "absent")
			testutil.AssertEqual(t, requireErrorType[*dockerclient.ImageNotFoundError](t, err).Ref, "absent")

			_, err = client.InspectImage(t.Context(), "corrupt")
			testutil.AssertErrorContains(t, err, `inspect image "corrupt"`, "no such image layer")
			if _, ok := errors.AsType[*dockerclient.ImageNotFoundError](err); ok {
				t.Errorf("expected a server error, got an ImageNotFoundError: %v", err)
			}
		})
	}
}

func TestClient_UnreachableDaemonReturnsConnectionError(t *testing.T) {
	for name, newClient := range constructors {
		t.Run(name, func(t *testing.T) {
			socketPath := newSocketPath(t)
			setDockerEnv(t, "unix://"+socketPath)
			client := openClient(t, newClient)
			_, inspectErr := client.InspectImage(t.Context(), "present")
			for _, err := range []error{inspectErr, client.CheckConnection(t.Context())} {
				connectionErr := requireErrorType[*dockerclient.ConnectionError](t, err)
				testutil.AssertErrorContains(t, connectionErr, socketPath, "join the docker group")
			}
		})
	}
}

func TestNewFromCLI_MissingCommandReturnsErrNotFound(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	err := openClient(t, dockerclient.NewFromCLI).CheckConnection(t.Context())
	testutil.RequireErrorIs(t, err, exec.ErrNotFound)
}
