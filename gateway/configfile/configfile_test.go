package configfile_test

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/configfile"
	"github.com/glovebox/glovebox/gateway/sandbox"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

// loadConfig loads text from gateway.yaml, in a directory that also contains the public key issuer.pem.
func loadConfig(t *testing.T, text string) (*configfile.Settings, error) {
	dir := t.TempDir()
	publicKey, _, err := ed25519.GenerateKey(nil)
	testutil.RequireNoError(t, err)
	der, err := x509.MarshalPKIXPublicKey(publicKey)
	testutil.RequireNoError(t, err)
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})
	testutil.RequireNoError(t, os.WriteFile(filepath.Join(dir, "issuer.pem"), keyPEM, 0o600))
	testutil.RequireNoError(t, os.WriteFile(filepath.Join(dir, "gateway.yaml"), []byte(text), 0o600))
	return configfile.Load(t.Context(), filepath.Join(dir, "gateway.yaml"), sandbox.Options{})
}

const fullConfig = `# A comment.
listen: "127.0.0.1:9000"
jwt: {issuer: idp, audience: glovebox, key_file: issuer.pem}
roles:
  analyst: &analyst
    - code:run # A trailing comment.
  intern: *analyst
  guest: []
tasks:
  charts: [run_code]
tools:
  run_code:
    risk: High
    rate: 5/minute
    timeout: 90
    max_output: 64 KB
limits:
  tenant_jobs: 3
  audit_retention: 365d
`

func TestLoad_AcceptsCommonEncodings(t *testing.T) {
	crlfText := strings.ReplaceAll(fullConfig, "\n", "\r\n")
	for name, text := range map[string]string{
		"UTF-8":            fullConfig,
		"CRLF and BOM":     "\ufeff" + crlfText,
		"UTF-16":           testutil.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlfText)),
		"document markers": "# Header.\n---\n" + fullConfig + "\n---\n",
	} {
		t.Run(name, func(t *testing.T) {
			settings, err := loadConfig(t, text)
			testutil.RequireNoError(t, err)
			config := settings.Gateway
			testutil.AssertEqual(t, settings.Listen, "127.0.0.1:9000")
			if config.Verify == nil {
				t.Error("expected a JWT verifier, got nil")
			}
			expectedRoles := map[string][]string{"analyst": {"code:run"}, "intern": {"code:run"}, "guest": {}}
			testutil.AssertEqual(t, config.Roles, expectedRoles)
			testutil.AssertEqual(t, config.Tasks, map[string][]string{"charts": {"run_code"}})
			testutil.AssertEqual(t, config.TenantJobs, 3)
			testutil.AssertEqual(t, config.AuditRetention, 365*24*time.Hour)
			runCodeTool := config.Tools[0].(gateway.Tool[sandbox.RunCodeInput, sandbox.RunCodeOutput])
			testutil.AssertEqual(t, runCodeTool.Policy, gateway.Policy{
				Permission: "code:run", Risk: gateway.High, ReadOnly: true, Sandboxed: true, Timeout: 90 * time.Second,
				Rate: gateway.Rate{Count: 5, Per: time.Minute}, MaxInput: 140 * job.MiB, MaxOutput: 64 * job.KiB,
			})
		})
	}
}

func TestLoad_EmptyFileUsesDefaults(t *testing.T) {
	for _, text := range []string{"", "# Only a comment.\n"} {
		settings, err := loadConfig(t, text)
		testutil.RequireNoError(t, err)
		testutil.AssertEqual(t, settings.Listen, "127.0.0.1:8080")
		testutil.AssertEqual(t, settings.Plaintext, false)
		testutil.AssertEqual(t, settings.Gateway.Roles["user"], []string{"code:run", "attachments:parse"})
		if settings.Gateway.Verify != nil {
			t.Errorf("%q: expected no JWT verifier, got one", text)
		}
	}
}

func TestLoad_EmptySectionGrantsNothing(t *testing.T) {
	for _, text := range []string{"roles: {}\ntasks: {}\n", "roles:\n  # user: [code:run]\ntasks:\n"} {
		settings, err := loadConfig(t, text)
		testutil.RequireNoError(t, err)
		testutil.AssertEqual(t, settings.Gateway.Roles, map[string][]string{})
		testutil.AssertEqual(t, settings.Gateway.Tasks, map[string][]string{})
	}
}

func TestLoad_ErrorHasFileAndLine(t *testing.T) {
	for text, expected := range map[string]string{
		"\nlisen: x":               `:2: unknown field "lisen"`,
		"listen: 8080":             `:1: "8080" is not a host:port address`,
		"\nlisten: [a]":            ":2: expected a plain or quoted scalar",
		"listen: a:1\nlisten: b:2": `:2: mapping key "listen" already defined`,
		"roles:\n  a:\n  - code:run\n  - code:rnu":       `:4: unknown permission "code:rnu"`,
		"roles:\n  a: code:run":                          ":2: ",
		"\nroles: {a: [code:run]}":                       ":2: expected a scalar, got a mapping; quote",
		"tasks:\n  a: [export]":                          `:2: unknown tool "export"`,
		"tools:\n  run_cod: {}":                          `:2: unknown field "run_cod"`,
		"tools:\n  run_code:\n    risk: hihg":            `:3: risk "hihg"`,
		"tools:\n  run_code:\n    rate: fast":            `:3: "fast" is not a rate`,
		"tools:\n  run_code:\n    max_input: 0":          `:3: "0" is not a size`,
		"limits:\n  tenant_jobs: 0":                      `:2: "0" is not an integer`,
		"limits:\n  approval_ttl: 2d":                    ":2: approval TTL 48h",
		"languages:\n  python: pyton":                    `:2: profile: unknown profile "pyton"`,
		"languages:\n  pdf: parse":                       ":2: profile parse has no entry",
		"tls:\n  cert: a.pem":                            ":2: tls requires both",
		"tls:\n  cert: a.pem\n  key: b.pem":              ":2: open ",
		"jwt:\n  issuer: idp\n  key_file: issuer.pem":    ":2: jwt: both an issuer and an audience",
		"jwt:\n  issuer: idp\n  key_file: gateway.yaml":  ":3: ",
		"listen: a:1\n---\ntools: {run_code: {risk: x}}": ":3: a second YAML document",
		"roles:\n\ta: []":                                ":2: ",
	} {
		if _, err := loadConfig(t, text); err == nil || !strings.Contains(err.Error(), "gateway.yaml"+expected) {
			t.Errorf("%q: expected gateway.yaml%s, got %v", text, expected, err)
		}
	}
}

func TestLoad_DocumentedExample(t *testing.T) {
	markdown, err := os.ReadFile("../../docs/gateway.md")
	testutil.RequireNoError(t, err)
	example := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(markdown)
	if example == nil {
		t.Fatal("expected a YAML code block in docs/gateway.md, got none")
	}
	_, err = loadConfig(t, string(example[1]))
	testutil.RequireNoError(t, err)
}
