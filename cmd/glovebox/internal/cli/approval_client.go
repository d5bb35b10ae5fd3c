package cli

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/glovebox/glovebox/cmd/glovebox/internal/server"
	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/configfile"
	"github.com/glovebox/glovebox/job"
)

const (
	maxApprovalResponseBytes = 2 * job.MaxInputBytes
	approvalRequestTimeout   = time.Minute
)

// approvalClient calls the gateway's approval endpoints. It uses HTTP instead of NATS,
// because a decision requires the approver's credential and the gateway's role definitions.
type approvalClient struct {
	dataDirectory server.DataDirectory
	gatewayURL    string
	keyFile       string
}

// sendRequest requests /v1/approvals plus path, and decodes a successful response into result.
func (c *approvalClient) sendRequest(cmd *cobra.Command, method, path string, result any) error {
	baseURL, err := c.resolveGatewayURL(cmd)
	if err != nil {
		return err
	}
	key, err := c.readKey()
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(cmd.Context(), method, baseURL+"/v1/approvals"+path, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+key)
	response, err := (&http.Client{Timeout: approvalRequestTimeout}).Do(request)
	if err != nil {
		return fmt.Errorf("connect to the gateway (set --url or --data): %w", err)
	}
	defer response.Body.Close()
	// An approval embeds untrusted arguments, which must not be able to make a whole list undecodable.
	decoder := jsontext.NewDecoder(io.LimitReader(response.Body, int64(maxApprovalResponseBytes)),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if response.StatusCode == http.StatusOK {
		return json.UnmarshalDecode(decoder, result)
	}
	var failure gateway.Response
	if json.UnmarshalDecode(decoder, &failure) != nil || response.StatusCode >= http.StatusInternalServerError {
		return fmt.Errorf("request to %s failed: %s", baseURL, cmp.Or(failure.Message, response.Status))
	}
	return newUsageErrorf("%s: %s", failure.Status, failure.Message)
}

// resolveGatewayURL uses the first that is set of --url, --data, GLOVEBOX_URL and GLOVEBOX_DATA, or else the default.
func (c *approvalClient) resolveGatewayURL(cmd *cobra.Command) (string, error) {
	baseURL := c.gatewayURL
	if baseURL == "" && c.dataDirectory == "" {
		baseURL = os.Getenv(formatVariableName("url"))
	}
	if directory := resolveDataDirectory(cmd, c.dataDirectory); baseURL == "" && directory != "" {
		contact, err := directory.ReadContact()
		if err != nil || contact.GatewayURL == "" {
			return "", newUsageErrorf("glovebox serve is not running on %s, or that directory is not readable; "+
				"start the server, or set --url", directory)
		}
		baseURL = contact.GatewayURL
	}
	baseURL = strings.TrimRight(cmp.Or(baseURL, "http://"+configfile.DefaultListen), "/")
	if !gateway.IsSecureURL(baseURL) {
		return "", newUsageErrorf("gateway URL must use https, or http on loopback, to protect the API key; got %q", baseURL)
	}
	return baseURL, nil
}

func (c *approvalClient) readKey() (string, error) {
	key := os.Getenv(formatVariableName("key"))
	if c.keyFile != "" {
		content, err := os.ReadFile(c.keyFile)
		if err != nil {
			return "", usageError{err}
		}
		key = strings.TrimPrefix(string(content), "\ufeff")
	}
	key = strings.TrimSpace(key)
	if key == "" {
		return "", newUsageErrorf("no API key in GLOVEBOX_KEY or --key-file; " +
			"create one with: glovebox keys create --user NAME --role approver")
	}
	return key, nil
}
