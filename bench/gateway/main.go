// Command gateway measures the gateway's overhead per call (all checks, the
// audit records and the stored result) with a no-op tool.
package main

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/bench/internal/measure"
	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/httpapi"
	"github.com/glovebox/glovebox/internal/natsserver"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
)

const (
	toolArguments = `{"code":"print(1)","language":"python"}`
	concurrency   = 16
)

type toolInput struct {
	Language string `json:"language"`
	Code     string `json:"code"`
}

// natsMode is a configuration of the NATS server and of the connection to it.
type natsMode struct {
	name       string
	overTCP    bool
	syncWrites bool
}

func main() {
	quick := flag.Bool("quick", false, "take few samples, as a smoke test")
	flag.Parse()
	callCount := 2000
	duration := 3 * time.Second
	if *quick {
		callCount = 200
		duration = 200 * time.Millisecond
	}
	fmt.Printf("| NATS | Caller | Median ms | p99 ms | Calls/s, %d in flight |\n|---|---|---|---|---|\n", concurrency)
	for _, mode := range []natsMode{
		{name: "Over TCP, default sync", overTCP: true},
		{name: "In process, default sync"},
		{name: "In process, each write synced (`serve`)", syncWrites: true},
	} {
		if err := mode.measureCalls(context.Background(), callCount, duration); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println("\nEach time is a complete call, all of which is gateway overhead. HTTP includes the client.")
}

func (mode natsMode) measureCalls(ctx context.Context, callCount int, duration time.Duration) error {
	client, stopNATS, err := mode.startNATS(ctx)
	if err != nil {
		return err
	}
	defer stopNATS()
	g, key, err := startGateway(ctx, client)
	if err != nil {
		return err
	}
	defer g.Close(ctx)
	server := httptest.NewServer(httpapi.Handler(g))
	defer server.Close()
	server.Client().Transport.(*http.Transport).MaxIdleConnsPerHost = concurrency

	for _, caller := range []struct {
		name string
		call measure.Operation
	}{
		{"Go", func(int) error {
			request := gateway.Request{Tool: "noop", Arguments: jsontext.Value(toolArguments)}
			return checkResponse(g.Call(ctx, key, request))
		}},
		{"HTTP", func(int) error { return postCall(server, key) }},
	} {
		latency, err := measure.SampleLatency(callCount, 0, caller.call)
		if err != nil {
			return err
		}
		completedCalls, elapsed, err := measure.SampleThroughput(duration, concurrency, caller.call)
		if err != nil {
			return err
		}
		fmt.Printf("| %s | %s | %s | %s | %.0f |\n", mode.name, caller.name,
			measure.FormatMilliseconds(latency.Median()), measure.FormatMilliseconds(latency.Percentile(0.99)),
			float64(completedCalls)/elapsed.Seconds())
	}
	return nil
}

// startNATS starts an embedded server and connects to it. The gateway's streams use file storage in every mode.
func (mode natsMode) startNATS(ctx context.Context) (client *queue.Client, stop func(), err error) {
	config := natsserver.Config{User: "bench", Password: "bench"}
	if mode.overTCP {
		config.Listen = "127.0.0.1:0"
	}
	if mode.syncWrites {
		if config.DataDirectory, err = os.MkdirTemp("", "glovebox-bench-"); err != nil {
			return nil, nil, err
		}
	}
	server, err := natsserver.Start(config)
	if err != nil {
		return nil, nil, err
	}
	if mode.overTCP {
		client, err = queue.Connect(ctx, queue.Config{URL: server.URL()}, nats.UserInfo(config.User, config.Password))
	} else {
		client, err = queue.Connect(ctx, queue.Config{Ephemeral: server.IsEphemeral()}, server.ClientOptions()...)
	}
	stop = func() {
		client.Close()
		server.Close()
		os.RemoveAll(config.DataDirectory)
	}
	return client, stop, err
}

// startGateway registers a no-op tool that, like run_code, is Sandboxed, so each call also acquires a job slot.
func startGateway(ctx context.Context, client *queue.Client) (g *gateway.Gateway, key string, err error) {
	g, err = gateway.New(ctx, client.Conn(), gateway.Config{
		Tools: []gateway.Definition{gateway.Tool[toolInput, toolInput]{
			Name: "noop", Unowned: true,
			Permission: "code:run", Risk: gateway.Low, ReadOnly: true, Sandboxed: true,
			Rate: gateway.Rate{Count: 1e6, Per: time.Second},
			Run:  func(_ context.Context, _ *gateway.Call, in toolInput) (toolInput, error) { return in, nil },
		}},
		Roles:      map[string][]string{"user": {"code:run"}},
		Tasks:      map[string][]string{gateway.DefaultTask: {"noop"}},
		TenantJobs: 4 * concurrency,
	})
	if err == nil {
		identity := gateway.Identity{Tenant: "bench", User: "bench", Roles: []string{"user"}}
		key, _, err = g.Store().CreateKey(ctx, identity, 0)
	}
	return g, key, err
}

func postCall(server *httptest.Server, key string) error {
	request, err := http.NewRequest(http.MethodPost, server.URL+"/v1/tools/noop", strings.NewReader(toolArguments))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+key)
	httpResponse, err := server.Client().Do(request)
	if err != nil {
		return err
	}
	defer httpResponse.Body.Close()
	var response gateway.Response
	body, err := io.ReadAll(httpResponse.Body)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(body, &response); err != nil {
		return err
	}
	return checkResponse(response)
}

func checkResponse(response gateway.Response) error {
	if response.Status != job.OK || string(response.Output) != toolArguments {
		return fmt.Errorf("expected status ok and output %s, got status %s (%s) and output %s",
			toolArguments, response.Status, response.Message, response.Output)
	}
	return nil
}
