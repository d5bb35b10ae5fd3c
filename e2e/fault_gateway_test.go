//go:build linux

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/internal/testutil"
)

const (
	faultTenantCount   = 3
	faultGatewayConfig = "languages: {python: python}"
)

// gatewayFaultEnv adds two gateway replicas, each in its own process, and their clients to a faultEnv.
type gatewayFaultEnv struct {
	*faultEnv
	configPath string
	replicas   [2]atomic.Pointer[replicaProcess]
	// startedReplicas includes the replicas that have exited.
	startedReplicas []*replicaProcess
	store           *gateway.Store
	apiKeys         [faultTenantCount]string
	httpClient      *http.Client
}

// replicaProcess is a running `glovebox gateway`.
type replicaProcess struct {
	*serviceProcess
	url string
}

func TestFaultInjection_NoGatewayCallIsLost(t *testing.T) {
	env := newGatewayFaultEnv(t)
	checkNotifications := env.watchResultNotifications()
	// outcomes holds the first outcome that each caller received. It is nil if the caller did not wait.
	outcomes := make([]*gateway.Response, *faultJobCount)
	runCall := func(ctx context.Context, index int) (err error) {
		if outcomes[index], err = env.runCall(ctx, index); err != nil && ctx.Err() == nil {
			err = fmt.Errorf("%w\n%s", err, env.describeCall(index))
		}
		return err
	}
	faultKinds := []fault{env.killReplica, env.killBothReplicas, env.killWorker, env.killLeader}
	if *faultRoundCount > 1 { // These take too long for the default run.
		faultKinds = append(faultKinds, env.pauseWorker, env.restartCluster)
	}
	env.runWithFaults(runCall, faultKinds...)

	// The audit trail is checked first, so that it cannot depend on the polls below.
	env.checkAuditTrail()
	env.checkOutcomes(outcomes)
	env.checkAuditTrail()
	checkNotifications()
	env.expireInterruptedUploads()
	env.checkStreams()
	env.checkGatewayStreams()
	env.checkHostResources()
}

func newGatewayFaultEnv(t *testing.T) *gatewayFaultEnv {
	env := &gatewayFaultEnv{
		faultEnv:   newFaultEnv(t),
		configPath: testutil.WriteTempFile(t, "gateway.yaml", faultGatewayConfig),
		httpClient: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: faultCallerCount}},
	}
	t.Cleanup(env.httpClient.CloseIdleConnections)
	t.Cleanup(env.printLogsOnFailure)
	env.targetStreams = append(env.targetStreams, "GLOVEBOX_GATEWAY_CALLS", "GLOVEBOX_GATEWAY_AUDIT")
	for i := range env.replicas {
		env.startReplica(i)
	}
	env.store = testutil.Must(gateway.OpenStore(t.Context(), env.deployment.client.Conn(), gateway.Storage{}))
	for i := range env.apiKeys {
		identity := gateway.Identity{Tenant: fmt.Sprint("tenant-", i), User: "user", Roles: []string{"user"}}
		var err error
		env.apiKeys[i], _, err = env.store.CreateKey(t.Context(), identity, 0)
		testutil.RequireNoError(t, err)
	}
	return env
}

func (e *gatewayFaultEnv) startReplica(index int) {
	service, err := launchService(e.t.Cleanup, "gateway", newServiceCommand(
		filepath.Join(getBinaryDirectory(e.t), "glovebox"), "gateway",
		"--nats", e.cluster.URL(), "--config", e.configPath, "--listen", "127.0.0.1:0"))
	testutil.RequireNoError(e.t, err)
	replica := &replicaProcess{service, gatewayURLPattern.FindStringSubmatch(service.readLog())[1]}
	e.replicas[index].Store(replica)
	e.startedReplicas = append(e.startedReplicas, replica)
}

// stopReplica kills a replica. Clients stop using its address first, because the kernel can reassign the port.
func (e *gatewayFaultEnv) stopReplica(index int) { e.replicas[index].Swap(nil).killAndWait() }

func (e *gatewayFaultEnv) killReplica() string {
	index := e.random.IntN(len(e.replicas))
	e.stopReplica(index)
	e.startReplica(index)
	return fmt.Sprint("killed replica ", index)
}

func (e *gatewayFaultEnv) killBothReplicas() string {
	for i := range e.replicas {
		e.stopReplica(i)
	}
	for i := range e.replicas {
		e.startReplica(i)
	}
	return "killed both replicas"
}

func (e *gatewayFaultEnv) printLogsOnFailure() {
	if e.t.Failed() {
		for i, replica := range e.startedReplicas {
			e.t.Logf("end of the log of gateway process %d:\n%s", i, replica.readLogTail())
		}
	}
}

// describeCall returns the audit records of a call and the state of their jobs, for a failure message.
func (e *gatewayFaultEnv) describeCall(index int) string {
	var lines []string
	query := gateway.AuditQuery{RequestID: formatRequestID(index), Last: maxReportedErrors}
	err := e.store.Audit(e.t.Context(), query, func(record gateway.AuditRecord) error {
		result, err := e.deployment.client.Result(e.t.Context(), record.Job)
		lines = append(lines, fmt.Sprintf("%s %s %s, replayed %t, execution %s, job %s: %s %q, error %v",
			record.Time.Format(time.StampMilli), record.Event, record.Status, record.Replayed, record.Execution,
			record.Job, result.Status, result.Message, err))
		return nil
	})
	return fmt.Sprintf("audit records (error %v):\n%s", err, strings.Join(lines, "\n"))
}
