package httpapi

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/glovebox/glovebox/gateway"
)

type jsonObject = map[string]any

// pathItems is the Paths Object of an OpenAPI document: operations by path and then by method.
type pathItems map[string]jsonObject

func (a api) getOpenAPI(w http.ResponseWriter, r request) (err error) {
	var tools []gateway.Description
	if r.credential != "" {
		if tools, err = a.gateway.Tools(r.Context(), r.credential, r.query.Get("task")); err != nil {
			return err
		}
	}
	document, err := buildOpenAPIDocument(a.listRoutes(), tools)
	if err != nil {
		return err
	}
	writeJSON(w, http.StatusOK, document)
	return nil
}

// buildOpenAPIDocument describes routes, with an additional path for each of tools.
func buildOpenAPIDocument(routes []route, tools []gateway.Description) (jsonObject, error) {
	paths := pathItems{}
	for _, r := range routes {
		var bodySchema any
		if r.path == callToolPath {
			bodySchema = jsonObject{"type": "object"}
			if err := paths.addToolOperations(r, tools); err != nil {
				return nil, err
			}
		}
		if err := paths.addOperation(r, bodySchema); err != nil {
			return nil, err
		}
	}
	responseSchema, err := gateway.SchemaFor[gateway.Response]()
	if err != nil {
		return nil, err
	}
	return jsonObject{
		"openapi":  "3.1.0",
		"info":     jsonObject{"title": "glovebox gateway", "version": "1"},
		"paths":    paths,
		"security": []jsonObject{{"bearer": []string{}}},
		"components": jsonObject{
			"schemas": jsonObject{"Response": responseSchema},
			"securitySchemes": jsonObject{
				"bearer": jsonObject{"type": "http", "scheme": "bearer", "description": "An API key or a JWT"},
			},
		},
	}, nil
}

// addToolOperations adds a copy of callRoute for each tool, with the tool's name and input schema.
func (p pathItems) addToolOperations(callRoute route, tools []gateway.Description) error {
	for _, tool := range tools {
		toolRoute := callRoute
		toolRoute.path = strings.Replace(callRoute.path, "{tool}", tool.Name, 1)
		toolRoute.operationID = "call_" + tool.Name
		toolRoute.summary = tool.Description
		if err := p.addOperation(toolRoute, tool.InputSchema); err != nil {
			return err
		}
	}
	return nil
}

func (p pathItems) addOperation(r route, bodySchema any) error {
	operation, err := r.buildOperation(bodySchema)
	if err != nil {
		return err
	}
	path := strings.ReplaceAll(r.path, "...", "")
	if p[path] == nil {
		p[path] = jsonObject{}
	}
	p[path][strings.ToLower(r.method)] = operation
	return nil
}

// buildOperation returns the Operation Object of r. bodySchema is nil if r has no request body.
func (r route) buildOperation(bodySchema any) (jsonObject, error) {
	content := jsonObject{r.responseMediaType: jsonObject{}}
	if r.responseSchema != nil {
		schema, err := r.responseSchema()
		if err != nil {
			return nil, err
		}
		content = jsonObject{mediaTypeJSON: jsonObject{"schema": schema}}
	}
	responseRef := jsonObject{"$ref": "#/components/schemas/Response"}
	operation := jsonObject{
		"operationId": r.operationID,
		"summary":     r.summary,
		"parameters":  r.buildParameters(),
		"responses": jsonObject{
			"200": jsonObject{"description": "Completed", "content": content},
			"default": jsonObject{
				"description": "Pending (202), rejected (4xx) or failed (5xx). The status field gives the cause.",
				"content":     jsonObject{mediaTypeJSON: jsonObject{"schema": responseRef}},
			},
		},
	}
	if bodySchema != nil {
		operation["requestBody"] = jsonObject{"content": jsonObject{
			mediaTypeJSON:         jsonObject{"schema": bodySchema},
			"multipart/form-data": jsonObject{"schema": jsonObject{"type": "object"}},
		}}
	}
	if r.isPublic {
		operation["security"] = []jsonObject{{}, {"bearer": []string{}}}
	}
	return operation, nil
}

// buildParameters returns the Parameter Objects of r: path parameters, then query parameters.
func (r route) buildParameters() []jsonObject {
	stringSchema := jsonObject{"type": "string"}
	parameters := []jsonObject{}
	for segment := range strings.SplitSeq(r.path, "/") {
		if strings.HasPrefix(segment, "{") {
			parameters = append(parameters, jsonObject{
				"name": strings.Trim(segment, "{}."), "in": "path", "required": true, "schema": stringSchema,
			})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.queryParameters)) {
		parameters = append(parameters, jsonObject{
			"name": name, "in": "query", "description": r.queryParameters[name], "schema": stringSchema,
		})
	}
	return parameters
}
