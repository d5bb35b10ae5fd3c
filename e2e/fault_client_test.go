//go:build linux

package e2e

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/sandbox"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

const (
	// anyReplica makes sendRequest choose a replica at random for each attempt.
	anyReplica = -1
	// largeFileBytes is several chunks of an object.
	largeFileBytes = 3 << 20
	retryInterval  = 100 * time.Millisecond
)

func formatRequestID(index int) string { return fmt.Sprint("call-", index) }

// newFaultCall returns the arguments for newFaultJob's program, which then also copies the file "in" to "out".
func newFaultCall(index int) sandbox.RunCodeInput {
	content := make([]byte, 100)
	if index%largeJobInterval == 0 {
		content = make([]byte, largeFileBytes)
	}
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], uint64(index))
	testutil.Must(rand.NewChaCha8(seed).Read(content))
	j := newFaultJob(index)
	return sandbox.RunCodeInput{
		Language: "python", Args: j.Args, Files: job.Files{"in": content},
		Code: string(j.Files["main.py"]) + "\nopen('out', 'wb').write(open('in', 'rb').read())",
	}
}

// runCall makes one call, and never sends it again once it is accepted. Of four calls, two are synchronous,
// one is asynchronous and polled, and one is asynchronous and abandoned. For that one the outcome is nil.
func (e *gatewayFaultEnv) runCall(ctx context.Context, index int) (*gateway.Response, error) {
	isAsync, isAbandoned := index%4 >= 2, index%4 == 3
	path := fmt.Sprintf("%s?request_id=%s&async=%t", runCodePath, formatRequestID(index), isAsync)
	arguments := testutil.Must(json.Marshal(newFaultCall(index)))
	response, err := e.fetchResponse(ctx, index, anyReplica, http.MethodPost, path, arguments)
	switch {
	case err != nil || response.Status != gateway.Running:
		return response, err
	case isAbandoned:
		return nil, nil
	}
	return e.pollOutcome(ctx, index, anyReplica)
}

func (e *gatewayFaultEnv) pollOutcome(ctx context.Context, index, replicaIndex int) (*gateway.Response, error) {
	path := "/v1/calls/" + formatRequestID(index) + "?wait=10s"
	for deadline := time.Now().Add(2 * getWaitTimeout()); time.Now().Before(deadline); {
		response, err := e.fetchResponse(ctx, index, replicaIndex, http.MethodGet, path, nil)
		if err != nil || response.Status != gateway.Running {
			return response, err
		}
	}
	return nil, fmt.Errorf("%s is still running after %v", formatRequestID(index), 2*getWaitTimeout())
}

func (e *gatewayFaultEnv) fetchResponse(
	ctx context.Context, index, replicaIndex int, method, path string, body []byte,
) (response *gateway.Response, err error) {
	if body, err = e.sendRequest(ctx, index, replicaIndex, method, path, body); err == nil {
		err = json.Unmarshal(body, &response)
	}
	return response, err
}

// sendRequest sends a request as the tenant of call index, and returns the body of a response with
// status 200 or 202. It retries after a transport error, and after status 429 or 503.
func (e *gatewayFaultEnv) sendRequest(
	ctx context.Context, index, replicaIndex int, method, path string, body []byte,
) ([]byte, error) {
	sendOnce := func() ([]byte, error) {
		replica := e.replicas[rand.IntN(len(e.replicas))].Load()
		if replicaIndex != anyReplica {
			replica = e.replicas[replicaIndex].Load()
		}
		if replica == nil {
			return nil, errors.New("the replica is stopped")
		}
		request := testutil.Must(http.NewRequestWithContext(ctx, method, replica.url+path, bytes.NewReader(body)))
		request.Header.Set("Authorization", "Bearer "+e.apiKeys[index%faultTenantCount])
		response, err := e.httpClient.Do(request)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		content, err := io.ReadAll(response.Body)
		if err != nil || response.StatusCode == http.StatusOK || response.StatusCode == http.StatusAccepted {
			return content, err
		}
		err = fmt.Errorf("expected status 200 or 202, got %d: %.500s", response.StatusCode, content)
		if response.StatusCode != http.StatusTooManyRequests && response.StatusCode != http.StatusServiceUnavailable {
			err = backoff.Permanent(err)
		}
		return nil, err
	}
	content, err := backoff.Retry(ctx, sendOnce,
		backoff.WithBackOff(backoff.NewConstantBackOff(retryInterval)), backoff.WithMaxElapsedTime(getWaitTimeout()))
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", method, path, err)
	}
	return content, nil
}
