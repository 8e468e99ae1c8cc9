package manage

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/harelane/harelane/broker/internal/access"
	"github.com/harelane/harelane/broker/internal/manage/ui"
	"github.com/harelane/harelane/pkg/service"
)

// The tag that a route needs. A route with {vhost} also needs that vhost to be
// visible to the caller, and its handler checks permissions on what it touches.
const (
	anyone      = ""
	user        = access.Management
	policymaker = access.Policymaker
	monitor     = access.Monitoring
	admin       = access.Administrator
)

type route struct {
	method, path string
	tag          string
	handle       handler
}

const (
	queuePath    = "/queues/{vhost}/{queue}"
	exchangePath = "/exchanges/{vhost}/{exchange}"
	bindingPath  = "/bindings/{vhost}/e/{exchange}/{type:[qe]}/{destination}"
)

// routes lists everything under /api.
var routes = []route{
	{"POST", "/harelane/login", anyone, login},
	{"POST", "/harelane/logout", anyone, logout},
	{"GET", "/harelane/history", user, getHistory},
	{"GET", "/harelane" + queuePath + "/messages", user, peekMessages},
	{"POST", "/harelane" + queuePath + "/move", user, moveMessages},

	{"GET", "/whoami", user, whoami},
	{"GET", "/overview", user, getOverview},
	{"GET", "/nodes", monitor, listNodes},
	{"GET", "/nodes/{node}", monitor, getNode},
	{"GET", "/cluster-name", user, getClusterName},
	{"PUT", "/cluster-name", admin, putClusterName},
	{"GET", "/feature-flags", user, listFeatureFlags},
	{"GET", "/deprecated-features", user, listNothing},
	{"GET", "/deprecated-features/used", user, listNothing},
	{"GET", "/global-parameters", policymaker, listGlobals},
	{"GET", "/global-parameters/{name}", policymaker, getGlobal},
	{"PUT", "/global-parameters/{name}", admin, putGlobal},
	{"DELETE", "/global-parameters/{name}", admin, deleteGlobal},

	{"GET", "/definitions", admin, exportDefinitions},
	{"GET", "/definitions/{vhost}", admin, exportDefinitions},
	{"POST", "/definitions", admin, importDefinitions},
	{"POST", "/definitions/{vhost}", admin, importDefinitions},

	{"GET", "/queues", user, listQueues},
	{"GET", "/queues/detailed", user, listQueues},
	{"GET", "/queues/{vhost}", user, listQueues},
	{"GET", queuePath, user, getQueue},
	{"PUT", queuePath, user, putQueue},
	{"DELETE", queuePath, user, deleteQueue},
	{"DELETE", queuePath + "/contents", user, purgeQueue},
	{"POST", queuePath + "/get", user, getMessages},
	{"GET", queuePath + "/bindings", user, listQueueBindings},

	{"GET", "/exchanges", user, listExchanges},
	{"GET", "/exchanges/{vhost}", user, listExchanges},
	{"GET", exchangePath, user, getExchange},
	{"PUT", exchangePath, user, putExchange},
	{"DELETE", exchangePath, user, deleteExchange},
	{"POST", exchangePath + "/publish", user, publishMessage},
	{"GET", exchangePath + "/bindings/source", user, listSourceBindings},
	{"GET", exchangePath + "/bindings/destination", user, listDestinationBindings},

	{"GET", "/bindings", user, listBindings},
	{"GET", "/bindings/{vhost}", user, listBindings},
	{"GET", bindingPath, user, listBindingsBetween},
	{"POST", bindingPath, user, postBinding},
	{"GET", bindingPath + "/{key}", user, getBinding},
	{"DELETE", bindingPath + "/{key}", user, deleteBinding},

	{"GET", "/connections", user, listConnections},
	{"GET", "/connections/{connection}", user, getConnection},
	{"DELETE", "/connections/{connection}", user, closeConnection},
	{"GET", "/connections/{connection}/channels", user, listChannels},
	{"GET", "/connections/username/{user}", user, listConnections},
	{"DELETE", "/connections/username/{user}", admin, closeUserConnections},
	{"GET", "/channels", user, listChannels},
	{"GET", "/channels/{channel}", user, getChannel},
	{"GET", "/consumers", user, listConsumers},
	{"GET", "/consumers/{vhost}", user, listConsumers},

	{"GET", "/vhosts", user, listVHosts},
	{"GET", "/vhosts/{vhost}", admin, getVHost},
	{"PUT", "/vhosts/{name}", admin, putVHost},
	{"DELETE", "/vhosts/{vhost}", admin, deleteVHost},
	{"GET", "/vhosts/{vhost}/connections", user, listConnections},
	{"GET", "/vhosts/{vhost}/channels", user, listChannels},
	{"GET", "/vhosts/{vhost}/permissions", admin, listPermissions},
	{"GET", "/vhosts/{vhost}/topic-permissions", admin, listTopicPermissions},

	{"GET", "/users", admin, listUsers},
	{"GET", "/users/without-permissions", admin, listUsersWithoutPermissions},
	{"POST", "/users/bulk-delete", admin, deleteUsers},
	{"GET", "/users/{user}", admin, getUser},
	{"PUT", "/users/{user}", admin, putUser},
	{"DELETE", "/users/{user}", admin, deleteUser},
	{"GET", "/users/{user}/permissions", admin, listPermissions},
	{"GET", "/users/{user}/topic-permissions", admin, listTopicPermissions},

	{"GET", "/permissions", admin, listPermissions},
	{"GET", "/permissions/{vhost}/{user}", admin, getPermission},
	{"PUT", "/permissions/{vhost}/{user}", admin, putPermission},
	{"DELETE", "/permissions/{vhost}/{user}", admin, deletePermission},
	{"GET", "/topic-permissions", admin, listTopicPermissions},
	{"GET", "/topic-permissions/{vhost}/{user}", admin, getTopicPermissions},
	{"PUT", "/topic-permissions/{vhost}/{user}", admin, putTopicPermission},
	{"DELETE", "/topic-permissions/{vhost}/{user}", admin, deleteTopicPermissions},
	{"DELETE", "/topic-permissions/{vhost}/{user}/{exchange}", admin, deleteTopicPermissions},

	{"GET", "/policies", user, userPolicies.list},
	{"GET", "/policies/{vhost}", user, userPolicies.list},
	{"GET", "/policies/{vhost}/{name}", user, userPolicies.get},
	{"PUT", "/policies/{vhost}/{name}", policymaker, userPolicies.put},
	{"DELETE", "/policies/{vhost}/{name}", policymaker, userPolicies.delete},
	{"GET", "/operator-policies", user, operatorPolicies.list},
	{"GET", "/operator-policies/{vhost}", user, operatorPolicies.list},
	{"GET", "/operator-policies/{vhost}/{name}", user, operatorPolicies.get},
	{"PUT", "/operator-policies/{vhost}/{name}", admin, operatorPolicies.put},
	{"DELETE", "/operator-policies/{vhost}/{name}", admin, operatorPolicies.delete},

	{"GET", "/aliveness-test/{vhost}", user, checkServing},
	{"GET", "/health/checks/alarms", user, checkAlarms},
	{"GET", "/health/checks/local-alarms", user, checkAlarms},
	{"GET", "/health/checks/virtual-hosts", user, checkServing},
	{"GET", "/health/checks/is-in-service", user, checkServing},
	{"GET", "/health/checks/ready-to-serve-clients", user, checkServing},
	{"GET", "/health/checks/node-is-quorum-critical", user, checkQuorum},
	{"GET", "/health/checks/port-listener/{port}", user, checkPort},
	{"GET", "/health/checks/protocol-listener/{protocols}", user, checkProtocols},
}

// Handler serves the API under /api, and the dashboard everywhere else.
func (s *Server) Handler() http.Handler {
	api := chi.NewRouter()
	api.Use(routeOnEscapedPath)
	for _, r := range routes {
		api.Method(r.method, "/api"+r.path, s.serve(r))
		if r.method == http.MethodGet {
			api.Head("/api"+r.path, s.serve(r))
		}
	}
	api.NotFound(func(w http.ResponseWriter, _ *http.Request) {
		_ = writeJSON(w, errNotFound.status, errNotFound)
	})

	pages := probes()
	pages.Handle("GET /", ui.Handler())
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/api/") {
			api.ServeHTTP(w, r)
		} else {
			pages.ServeHTTP(w, r)
		}
	})
}

// routeOnEscapedPath keeps %2F inside a name from splitting the path.
func routeOnEscapedPath(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// EscapedPath alone would give up the client's escaping at a stray ">" or "|".
		path := cmp.Or(r.URL.RawPath, r.URL.EscapedPath())
		chi.RouteContext(r.Context()).RoutePath = strings.TrimSuffix(path, "/")
		next.ServeHTTP(w, r)
	})
}

// probes answers orchestrators without a login. A broker under an alarm stays
// ready, because only its consumers can clear the alarm.
func probes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", service.Healthz)
	mux.HandleFunc("GET /readyz", service.Healthz)
	return mux
}
