package gatewaytest

import (
	"context"
	"time"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/job"
)

// Text is the input and output of the tools echo, wait and hold.
type Text struct {
	Text  string    `json:"text"`
	Count int       `json:"count,omitempty"`
	Tags  []string  `json:"tags,omitempty"`
	Files job.Files `json:"files,omitempty"`
}

// Payment is the input and output of the tools pay and launch.
type Payment struct {
	Account string `json:"account"`
	Amount  int64  `json:"amount"`
	Memo    string `json:"memo,omitempty"`
}

func (e *Env) newTools() []gateway.Definition {
	return []gateway.Definition{
		// echo returns its arguments, and returns an upload as a file.
		gateway.Tool[Text, Text]{
			Name: "echo", Description: "Echo", Permission: "text:read", Risk: gateway.Low, ReadOnly: true, Unowned: true,
			Upload: func(in *Text, name string, content job.Bytes) error {
				in.Files = job.Files{name: content}
				return nil
			},
			Run: func(_ context.Context, call *gateway.Call, in Text) (Text, error) {
				call.Files = in.Files
				in.Files = nil
				return in, nil
			},
		},
		// wait blocks, is read-only and counts as a sandbox job.
		gateway.Tool[Text, Text]{
			Name: "wait", Permission: "text:read", Risk: gateway.Low, ReadOnly: true, Sandboxed: true, Unowned: true,
			Run: e.waitForRelease,
		},
		// hold blocks and has a side effect.
		gateway.Tool[Text, Text]{
			Name: "hold", Permission: "money:send", Risk: gateway.Medium, Unowned: true,
			Run: func(ctx context.Context, call *gateway.Call, in Text) (Text, error) {
				e.SideEffectCount.Add(1)
				return e.waitForRelease(ctx, call, in)
			},
		},
		// pay has a side effect, and requires one approver for an amount above 100.
		gateway.Tool[Payment, Payment]{
			Name: "pay", Permission: "money:send", Risk: gateway.Medium, Rate: gateway.Rate{Count: 1000, Per: time.Minute},
			Formats: map[string]gateway.Format{"account": gateway.Identifier},
			Owns: func(_ context.Context, caller gateway.Identity, in Payment) (bool, error) {
				return in.Account == caller.User, nil
			},
			NeedsApproval: func(_ context.Context, _ gateway.Identity, in Payment) (string, error) {
				if in.Amount > 100 {
					return "the amount is above 100", nil
				}
				return "", nil
			},
			Run: e.countPayment,
		},
		// launch has a side effect, and always requires two approvers.
		gateway.Tool[Payment, Payment]{
			Name: "launch", Permission: "money:send", Risk: gateway.Critical, Unowned: true, Run: e.countPayment,
		},
	}
}

func (e *Env) countPayment(_ context.Context, _ *gateway.Call, in Payment) (Payment, error) {
	e.SideEffectCount.Add(1)
	return in, nil
}

// waitForRelease writes in.Text as live output, and blocks until it receives from e.Release or ctx ends.
func (e *Env) waitForRelease(ctx context.Context, call *gateway.Call, in Text) (Text, error) {
	if call.Live != nil {
		call.Live(job.Stdout, []byte(in.Text))
	}
	e.Started <- struct{}{}
	select {
	case <-e.Release:
		return in, nil
	case <-ctx.Done():
		return Text{}, ctx.Err()
	}
}
