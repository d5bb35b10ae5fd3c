package docker

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/moby/moby/client"

	"github.com/glovebox/glovebox/images/dockerclient"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/runner"
	"github.com/glovebox/glovebox/runner/cgroup"
)

// newMockEngine returns an Engine whose daemon responds to every request with statusCode and body.
func newMockEngine(t *testing.T, statusCode int, body string) *Engine {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(statusCode)
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	apiClient := testutil.Must(client.New(
		client.WithHost("tcp://"+server.Listener.Addr().String()), client.WithAPIVersion(client.MaxAPIVersion)))
	t.Cleanup(func() { _ = apiClient.Close() })
	return &Engine{client: &dockerclient.Client{Client: apiClient}}
}

func assertSetupError(t *testing.T, err error, substring string) {
	t.Helper()
	if _, isSetupError := errors.AsType[*runner.SetupError](err); !isSetupError {
		t.Errorf("expected a *runner.SetupError, got %v", err)
	}
	testutil.AssertErrorContains(t, err, substring)
}

func TestOpenFactory_RejectsUnsupportedField(t *testing.T) {
	engine := newMockEngine(t, http.StatusOK, `{"Id": "sha256:image"}`)
	config := buildFactoryConfig()
	config.Profile.Runtime = "" // The mock cannot start the container that identifies a runtime.
	testutil.AssertEqual(t, testutil.Must(engine.OpenFactory(t.Context(), config)).ImageID(), "sha256:image")

	config.Spec.Process.ApparmorProfile = "strict"
	_, err := engine.OpenFactory(t.Context(), config)
	assertSetupError(t, err, "Process.ApparmorProfile")
}

func TestOpenFactory_RejectsImageWithVolume(t *testing.T) {
	engine := newMockEngine(t, http.StatusOK, `{"Config": {"Volumes": {"/data": {}}}}`)
	_, err := engine.OpenFactory(t.Context(), buildFactoryConfig())
	assertSetupError(t, err, "VOLUME")
}

func TestOpenFactory_ReportsMissingImage(t *testing.T) {
	engine := newMockEngine(t, http.StatusNotFound, `{"message": "no such image"}`)
	_, err := engine.OpenFactory(t.Context(), buildFactoryConfig())
	testutil.RequireErrorIs(t, err, runner.ErrMissingImage)
}

func TestSetLimits_DetectsMemoryInUseFromCgroupUsage(t *testing.T) {
	const (
		aboveLimit = "67108865"
		atLimit    = "67108864"
	)
	for name, test := range map[string]struct {
		statusCode          int
		usage               string
		expectedMemoryInUse bool
	}{
		"runtime error above limit": {http.StatusInternalServerError, aboveLimit, !cgroup.IsUnified()},
		"runtime error at limit":    {http.StatusInternalServerError, atLimit, false},
		"unreadable usage":          {http.StatusInternalServerError, "", false},
		"missing container":         {http.StatusNotFound, aboveLimit, false},
		"success":                   {http.StatusOK, aboveLimit, false},
	} {
		t.Run(name, func(t *testing.T) {
			cgroupDir := filepath.Dir(testutil.WriteTempFile(t, "memory.usage_in_bytes", test.usage))
			c := &dockerContainer{
				engine: newMockEngine(t, test.statusCode, `{"message": "current usage"}`),
				id:     "container",
				cgroup: cgroup.Group{"memory": cgroupDir},
			}
			err := c.SetLimits(t.Context(), buildFactoryConfig().Spec.Linux.Resources)
			testutil.AssertEqual(t, err == nil, test.statusCode == http.StatusOK)
			testutil.AssertEqual(t, errors.Is(err, cgroup.ErrMemoryInUse), test.expectedMemoryInUse)
		})
	}
}
