// Package httpapi serves a gateway over HTTP. It makes no authorization decision:
// it forwards each request to the gateway with its bearer credential. It trusts
// neither requests nor the files that jobs create.
package httpapi

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/job"
)

// api contains the state that the route handlers share.
type api struct {
	gateway *gateway.Gateway
}

// request is an HTTP request whose query has been validated against its route.
type request struct {
	*http.Request
	credential string
	query      url.Values
}

// Handler serves the API under /v1, and also /openapi.json and /healthz.
func Handler(g *gateway.Gateway) *http.ServeMux {
	a := api{gateway: g}
	mux := http.NewServeMux()
	for _, route := range a.listRoutes() {
		mux.Handle(route.method+" "+route.path, a.newRouteHandler(route))
	}
	return mux
}

// newRouteHandler wraps route.handle with the security headers, query validation and error responses.
func (a api) newRouteHandler(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		// These headers prevent a browser from sniffing the type of any response or executing it.
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Content-Security-Policy", "sandbox; default-src 'none'")
		w.Header().Set("Cache-Control", "no-store")
		query, err := route.parseQuery(r.URL.RawQuery)
		if err == nil {
			err = route.handle(w, request{Request: r, credential: ParseBearerToken(r.Header), query: query})
		}
		if err != nil {
			WriteResponse(w, a.gateway.ConvertError(err))
		}
	}
}

// parseQuery rejects unknown and repeated parameters. If a misspelled request_id were
// ignored, a retry would execute the call's side effect twice.
func (r route) parseQuery(rawQuery string) (url.Values, error) {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return nil, gateway.Refuse(job.InvalidArgs, "malformed query string: %v", err)
	}
	for name, values := range query {
		if _, isKnown := r.queryParameters[name]; !isKnown || len(values) > 1 {
			return nil, gateway.Refuse(job.InvalidArgs,
				"query parameter %.40q is unknown or repeated; this route accepts %q",
				name, slices.Sorted(maps.Keys(r.queryParameters)))
		}
	}
	return query, nil
}

// parseDuration returns the value of the query parameter name, or defaultValue if it is absent.
func (r request) parseDuration(name string, defaultValue time.Duration) (time.Duration, error) {
	if !r.query.Has(name) {
		return defaultValue, nil
	}
	var period gateway.Period
	if text := r.query.Get(name); text != "0" && text != "0s" {
		if err := period.UnmarshalText([]byte(text)); err != nil {
			return 0, gateway.Refuse(job.InvalidArgs, "%s: %v", name, err)
		}
	}
	return time.Duration(period), nil
}

// ParseBearerToken returns the bearer token in header, or "" if there is none. It ignores
// cookies, which prevents cross-site request forgery.
func ParseBearerToken(header http.Header) string {
	scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}
