package gateway_test

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/job"
)

// A format only parses its value, so this test opens, resolves and dials nothing.
func TestFormat_AcceptsOnlyValidValues(t *testing.T) {
	t.Parallel()
	root := filepath.Join(t.TempDir(), "docs")
	for name, test := range map[string]struct {
		format         gateway.Format
		valid, invalid []string
	}{
		"identifier": {
			format:  gateway.Identifier,
			valid:   []string{"A123", "a-b_c.d"},
			invalid: []string{"", "-rf", "a b", "a\n", "a/b", "..", strings.Repeat("a", 129)},
		},
		"path": {
			format: gateway.PathUnder(root),
			valid:  []string{"a.txt", "sub/../a; b.txt", filepath.Join(root, "a.txt")},
			invalid: []string{
				"", "..", "../a", "sub/../../a", "a\x00b", root + "-private/a", root + "/../a", filepath.Dir(root),
			},
		},
		"listed hosts": {
			format: gateway.URLOn("docs.example.com", "*.cdn.example.com", "10.0.0.1", "kb.example.com"),
			valid: []string{
				"https://docs.example.com/a?b=c", "HTTPS://Docs.Example.com.:443", "https://eu.cdn.example.com",
			},
			invalid: []string{
				"", "docs.example.com", "http://docs.example.com", "file:///a", "https:docs.example.com",
				"https://docs.example.com:8443", "https://docs.example.com.evil.example",
				"https://docs.example.com@evil.example", `https://evil.example\@docs.example.com`,
				"https://evilcdn.example.com", "https://cdn.example.com", "https://evil.example#.cdn.example.com",
				"https://10.0.0.1", "https://\u212ab.example.com",
			},
		},
		"any host": {
			format: gateway.URLOn("*"),
			valid:  []string{"https://example.com", "https://203.0.113.7", "https://[2001:db8::1]"},
			invalid: []string{
				"https://localhost", "https://a.localhost.", "https://intranet", "https://db.internal",
				"https://127.0.0.1", "https://127.1", "https://2130706433", "https://0x7f.0.0.0x1", "https://0177.0.0.1",
				"https://0.0.0.0", "https://169.254.1.1", "https://192.168.1.1", "https://100.64.0.1", "https://[::1]",
				"https://[::ffff:10.0.0.1]", "https://[fd00::1]", "https://[fe80::1%25eth0]", "https://[64:ff9b::a00:1]",
			},
		},
	} {
		for _, value := range test.valid {
			if err := test.format(value); err != nil {
				t.Errorf("%s: expected no error for %q, got %v", name, value, err)
			}
		}
		for _, value := range test.invalid {
			if test.format(value) == nil {
				t.Errorf("%s: expected an error for %q, got nil", name, value)
			}
		}
	}
}

func TestCall_ValidatesFormatsAndFieldsInArrayItems(t *testing.T) {
	t.Parallel()
	type order struct {
		Lines []struct {
			SKU string `json:"sku"`
		} `json:"lines"`
	}
	g, key := startGatewayWithTool(t, gateway.Tool[order, empty]{
		Name: "order", Policy: readOnlyPolicy, Unowned: true,
		Formats: map[string]gateway.Format{"lines.sku": gateway.Identifier},
		Run:     func(context.Context, *gateway.Call, order) (empty, error) { return empty{}, nil },
	})
	for secondItem, expected := range map[string]job.Status{
		`{"sku":"b"}`:           job.OK,
		`{"sku":"b c"}`:         job.InvalidArgs,
		`{"sku":"b","price":0}`: job.InvalidArgs,
	} {
		request := newRequest("order", "", `{"lines":[{"sku":"a"},`+secondItem+`]}`)
		requireStatus(t, g.Call(t.Context(), key, request), expected)
	}
}
