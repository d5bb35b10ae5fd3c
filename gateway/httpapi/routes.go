package httpapi

import (
	"net/http"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/glovebox/glovebox/gateway"
)

// handlerFunc handles one route. If it returns an error, it has not written a response.
type handlerFunc func(http.ResponseWriter, request) error

// route defines an endpoint for both the server and the OpenAPI document.
type route struct {
	method, path         string
	operationID, summary string
	// queryParameters maps each accepted parameter to its description.
	queryParameters map[string]string
	// responseSchema returns the schema of a JSON response. If it is nil, responseMediaType is set.
	responseSchema    func() (*jsonschema.Schema, error)
	responseMediaType string
	// isPublic means that the route does not require a credential.
	isPublic bool
	handle   handlerFunc
}

const (
	callToolPath    = "/v1/tools/{tool}"
	taskDescription = "One of the credential's tasks. The default is its first task."
)

func (a api) listRoutes() []route {
	responseSchema := gateway.SchemaFor[gateway.Response]
	approvalSchema := gateway.SchemaFor[gateway.Approval]
	return []route{
		{
			method: "GET", path: "/v1/tools", operationID: "listTools",
			summary: "List the tools that the caller may call",
			queryParameters: map[string]string{
				"task":   taskDescription,
				"format": "The function-calling format of the list: openai, openai-responses or anthropic.",
			},
			responseSchema: gateway.SchemaFor[ToolList], handle: a.listTools,
		},
		{
			method: "POST", path: callToolPath, operationID: "callTool",
			summary: "Call a tool. With Accept: text/event-stream, stream its output",
			queryParameters: map[string]string{
				"task":       taskDescription,
				"async":      "If true, returns 202 as soon as the call has passed the gateway's checks.",
				"request_id": "Makes the call idempotent. The Idempotency-Key header is equivalent.",
			},
			responseSchema: responseSchema, handle: a.callTool,
		},
		{
			method: "GET", path: "/v1/calls/{request_id}", operationID: "getCall",
			summary:         "Get a call's state or outcome",
			queryParameters: map[string]string{"wait": "The maximum time to wait for a running call, such as 30s."},
			responseSchema:  responseSchema, handle: a.getCall,
		},
		{
			method: "DELETE", path: "/v1/calls/{request_id}", operationID: "cancelCall",
			summary:        "Cancel a call",
			responseSchema: responseSchema, handle: a.cancelCall,
		},
		{
			method: "GET", path: "/v1/calls/{request_id}/events", operationID: "streamCall",
			summary:           "Stream a call's output, then its outcome",
			responseMediaType: mediaTypeEventStream, handle: a.streamCall,
		},
		{
			method: "GET", path: "/v1/calls/{request_id}/files/{name...}", operationID: "getFile",
			summary:           "Download a file that a call created",
			responseMediaType: mediaTypeOctetStream, handle: a.getFile,
		},
		{
			method: "GET", path: "/v1/approvals", operationID: "listApprovals",
			summary:        "List open approvals",
			responseSchema: gateway.SchemaFor[ApprovalList], handle: a.listApprovals,
		},
		{
			method: "GET", path: "/v1/approvals/{id}", operationID: "getApproval",
			summary:        "Get an approval with its arguments",
			responseSchema: approvalSchema, handle: a.withReservation(newApprovalHandler(a.gateway.Approval)),
		},
		{
			method: "POST", path: "/v1/approvals/{id}/approve", operationID: "approve",
			summary:        "Approve another user's call",
			responseSchema: approvalSchema, handle: newApprovalHandler(a.gateway.Approve),
		},
		{
			method: "POST", path: "/v1/approvals/{id}/deny", operationID: "deny",
			summary:        "Deny another user's call",
			responseSchema: approvalSchema, handle: newApprovalHandler(a.gateway.Deny),
		},
		{
			method: "GET", path: "/v1/audit", operationID: "queryAudit",
			summary: "Query the audit log of the caller's tenant",
			queryParameters: map[string]string{
				"user":       "Filters by user.",
				"tool":       "Filters by tool name.",
				"request_id": "Filters by request ID.",
				"status":     "Filters by status.",
				"event":      "Filters by event type.",
				"since":      "The maximum age of a record. The default is 24h.",
				"last":       "The maximum number of most recent records. The default is 100.",
			},
			responseSchema: gateway.SchemaFor[AuditList], handle: a.withReservation(a.queryAudit),
		},
		{
			method: "GET", path: "/openapi.json", operationID: "getOpenAPI", isPublic: true,
			summary:           "Get this document. With a credential, it includes the caller's tools",
			queryParameters:   map[string]string{"task": taskDescription},
			responseMediaType: mediaTypeJSON, handle: a.getOpenAPI,
		},
		{
			method: "GET", path: "/healthz", operationID: "getHealth", isPublic: true,
			summary:        "Check whether this replica accepts calls",
			responseSchema: responseSchema, handle: a.getHealth,
		},
	}
}
