//go:build linux

package e2e

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/natsserver/natstest"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

const (
	composeNATSConfig = "../deploy/compose/nats.conf"
	// releasedNATSConfig is composeNATSConfig as first released, in which a worker may subscribe to _INBOX.>.
	releasedNATSConfig = "testdata/nats-v1.conf"
)

// startComposeNATS runs a server with the users and permissions in configPath, on a free port.
func startComposeNATS(t *testing.T, configPath string) (gatewayURL, workerURL string) {
	t.Helper()
	passwords := "WORKER_PASSWORD = secret\nGATEWAY_PASSWORD = secret\n"
	configText := passwords + string(testutil.Must(os.ReadFile(configPath)))
	options := testutil.Must(server.ProcessConfigFile(testutil.WriteTempFile(t, "nats.conf", configText)))
	options.Port, options.StoreDir, options.SyncAlways = server.RANDOM_PORT, t.TempDir(), false
	address := natstest.StartServer(t, options).Addr().String()
	return "nats://gateway:secret@" + address, "nats://worker:secret@" + address
}

// connectQuietly returns a connection that reports a permission violation only through LastError.
func connectQuietly(t *testing.T, natsURL string) *nats.Conn {
	t.Helper()
	conn := testutil.Must(nats.Connect(natsURL, nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})))
	t.Cleanup(conn.Close)
	return conn
}

// isPermitted reports whether the server accepts what conn has sent on subject.
func isPermitted(conn *nats.Conn, subject string) bool {
	testutil.MustSucceed(conn.Flush())
	err := conn.LastError()
	return err == nil || !strings.Contains(err.Error(), strconv.Quote(subject))
}

func TestComposePermissions_AllowCallsAndHideGatewayReplies(t *testing.T) {
	requireImages(t, "bash")
	for configPath, expectedExposure := range map[string]bool{composeNATSConfig: false, releasedNATSConfig: true} {
		t.Run(configPath, func(t *testing.T) {
			gatewayURL, workerURL := startComposeNATS(t, configPath)
			observer := connectQuietly(t, workerURL)
			replies := make(chan *nats.Msg, 10_000)
			for _, subject := range []string{">", "_INBOX.>", "_INBOX.*.>", "_INBOX.gateway.>", "_INBOX.worker.>"} {
				testutil.Must(observer.ChanSubscribe(subject, replies))
			}
			testutil.MustSucceed(observer.Flush())

			g := startGateway(t, "gateway", "--nats", gatewayURL)
			d := &deployment{engineName: getPrimaryEngineName(), natsURL: workerURL}
			d.addWorker(t, "--profiles", "bash")
			key := runAdminCommand(t, "", "keys", "create", "--nats", gatewayURL, "--user", "me")
			// An input of this size needs the object store and its flow control.
			g.requireResponse(job.OK, key, runCodePath, "-F", "language=bash", "-F", "code=cp in out",
				"-F", "file=@"+testutil.WriteTempFile(t, "in", strings.Repeat("x", 8<<20)))
			testutil.AssertContains(t, runAdminCommand(t, "", "status", "--nats", gatewayURL), "ready")

			testutil.MustSucceed(observer.Flush())
			isExposed := false
			for len(replies) > 0 {
				reply := <-replies
				isExposed = isExposed || strings.Contains(reply.Header.Get("Nats-Stream")+string(reply.Data), "_GATEWAY_")
			}
			testutil.AssertEqual(t, isExposed, expectedExposure)
		})
	}
}

// The released configuration is the control.
func TestComposePermissions_DenyGatewaySubjectsToWorker(t *testing.T) {
	for configPath, expected := range map[string]bool{composeNATSConfig: false, releasedNATSConfig: true} {
		_, workerURL := startComposeNATS(t, configPath)
		conn := connectQuietly(t, workerURL)
		// allow_responses would let the worker publish to the reply subject of its own request.
		const replySubject = "glovebox.gateway.users.x"
		requests := testutil.Must(conn.SubscribeSync("glovebox.running.x"))
		testutil.MustSucceed(conn.PublishRequest(requests.Subject, replySubject, nil))
		testutil.Must(requests.NextMsg(testutil.DefaultTimeout))
		for _, subject := range []string{
			replySubject,
			"$JS.API.STREAM.INFO.GLOVEBOX_GATEWAY_USERS",
			"$JS.API.STREAM.CREATE.GLOVEBOX_RESULTS",
			"$JS.API.STREAM.UPDATE.GLOVEBOX_RESULTS",
			"$JS.ACK.GLOVEBOX_GATEWAY_AUDIT.consumer.1.1.1.1.1",
			"$JS.ACK.GLOVEBOX_GATEWAY_AUDIT.consumer.GLOVEBOX_JOBS.1.1.1.1",
			"$JS.FC.OBJ_GLOVEBOX_GATEWAY_BLOBS.consumer.x",
		} {
			testutil.MustSucceed(conn.Publish(subject, nil))
			if actual := isPermitted(conn, subject); actual != expected {
				t.Errorf("%s: publish to %s: expected permitted to be %t, got %t", configPath, subject, expected, actual)
			}
		}
	}
}
