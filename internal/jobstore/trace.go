package jobstore

import (
	"context"
	"maps"
	"slices"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/propagation"
)

// traceCarrier preserves the lower-case W3C header names, because NATS headers are case-sensitive.
type traceCarrier struct{ nats.Header }

// Keys implements propagation.TextMapCarrier.
func (c traceCarrier) Keys() []string { return slices.Collect(maps.Keys(c.Header)) }

// InjectTrace writes the W3C trace context of ctx to header.
func InjectTrace(ctx context.Context, header nats.Header) {
	propagation.TraceContext{}.Inject(ctx, traceCarrier{header})
}

// ExtractTrace returns ctx with the W3C trace context from header.
func ExtractTrace(ctx context.Context, header nats.Header) context.Context {
	return propagation.TraceContext{}.Extract(ctx, traceCarrier{header})
}
