package queue_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
	"github.com/glovebox/glovebox/worker/workertest"
)

// verifyCredentials checks that Connect fails with only config.URL, and that a job runs with all of config.
func verifyCredentials(t *testing.T, config queue.Config) {
	t.Helper()
	if client, err := queue.Connect(t.Context(), queue.Config{URL: config.URL}); err == nil {
		client.Close()
		t.Fatal("expected an error from Connect without credentials, got nil")
	}
	client := workertest.DialClient(t, config)
	workertest.StartEchoWorker(t, client)
	workertest.RunJob(t, client, workertest.NewLargeJob(""), job.OK)
}

func TestConnect_MalformedURLErrorOmitsPassword(t *testing.T) {
	address := workertest.StartConfiguredServer(t, "")
	for _, password := range []string{"hunter2/x", "hunter2%zz", "hunter2#", "hunter2?", "hunter2 x", "hunter2,x"} {
		_, err := queue.Connect(t.Context(), queue.Config{URL: "nats://worker:" + password + "@" + address})
		testutil.AssertErrorContains(t, err, "percent-encoded")
		if strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("expected an error without password %q, got %v", password, err)
		}
	}
}

func TestConnect_WithNKey(t *testing.T) {
	user := testutil.Must(nkeys.CreateUser())
	address := workertest.StartConfiguredServer(t,
		fmt.Sprintf("authorization { users: [{nkey: %s}] }", testutil.Must(user.PublicKey())))
	seedFile := testutil.WriteTempFile(t, "user.nk", testutil.Must(user.Seed()))
	verifyCredentials(t, queue.Config{URL: address, NKeyFile: seedFile})
}

func TestConnect_WithCredentialsFile(t *testing.T) {
	operator := testutil.Must(nkeys.CreateOperator())
	operatorJWT := testutil.Must(jwt.NewOperatorClaims(testutil.Must(operator.PublicKey())).Encode(operator))
	systemAccountID := testutil.Must(testutil.Must(nkeys.CreateAccount()).PublicKey())
	systemAccountJWT := testutil.Must(jwt.NewAccountClaims(systemAccountID).Encode(operator))
	account := testutil.Must(nkeys.CreateAccount())
	accountClaims := jwt.NewAccountClaims(testutil.Must(account.PublicKey()))
	accountClaims.Limits.DiskStorage = jwt.NoLimit
	address := workertest.StartConfiguredServer(t, fmt.Sprintf(
		"operator: %q\nsystem_account: %[2]s\nresolver: MEMORY\nresolver_preload: { %[2]s: %q, %s: %q }",
		operatorJWT, systemAccountID, systemAccountJWT,
		accountClaims.Subject, testutil.Must(accountClaims.Encode(operator))))

	user := testutil.Must(nkeys.CreateUser())
	userJWT := testutil.Must(jwt.NewUserClaims(testutil.Must(user.PublicKey())).Encode(account))
	credentials := testutil.Must(jwt.FormatUserConfig(userJWT, testutil.Must(user.Seed())))
	verifyCredentials(t, queue.Config{URL: address, CredsFile: testutil.WriteTempFile(t, "user.creds", credentials)})
}

func TestConnect_WithTLS(t *testing.T) {
	writePEMFile := func(blockType string, der []byte) string {
		return testutil.WriteTempFile(t, "tls.pem", pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: der}))
	}
	privateKey := testutil.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certFile := writePEMFile("CERTIFICATE",
		testutil.Must(x509.CreateCertificate(rand.Reader, template, template, &privateKey.PublicKey, privateKey)))
	keyFile := writePEMFile("PRIVATE KEY", testutil.Must(x509.MarshalPKCS8PrivateKey(privateKey)))

	mutualTLSAddress := workertest.StartConfiguredServer(t, fmt.Sprintf(
		"tls { cert_file: %[1]q, ca_file: %[1]q, key_file: %q, verify: true, timeout: 60 }", certFile, keyFile))
	verifyCredentials(t, queue.Config{URL: mutualTLSAddress, TLSCA: certFile, TLSCert: certFile, TLSKey: keyFile})

	passwordAddress := workertest.StartConfiguredServer(t, fmt.Sprintf(
		"tls { cert_file: %q, key_file: %q, timeout: 60 }\nauthorization { user: u, password: p, timeout: 60 }",
		certFile, keyFile))
	verifyCredentials(t, queue.Config{URL: "u:p@" + passwordAddress, TLSCA: certFile})

	_, err := queue.Connect(t.Context(), queue.Config{URL: workertest.StartConfiguredServer(t, ""), TLSCA: certFile})
	testutil.RequireErrorIs(t, err, nats.ErrSecureConnWanted)
}

func TestRun_ForbiddenDownloadReturnsPermissionViolation(t *testing.T) {
	t.Parallel()
	address := workertest.StartConfiguredServer(t, `authorization { users: [
		{user: worker, password: p}
		{user: caller, password: p, permissions: {publish: {deny: "$JS.API.CONSUMER.CREATE.>"}}}
	]}`)
	workertest.StartEchoWorker(t, workertest.DialClient(t, queue.Config{URL: "worker:p@" + address}))
	caller := workertest.DialClient(t, queue.Config{URL: "caller:p@" + address})
	_, err := caller.Run(t.Context(), workertest.NewLargeJob(""))
	testutil.RequireErrorIs(t, err, nats.ErrPermissionViolation)
}
