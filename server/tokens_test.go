package server_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/mini-apiserver/mini-apiserver/internal/certs"
	"github.com/mini-apiserver/mini-apiserver/server"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

const (
	inDefault  = "/api/v1/namespaces/default"
	robot      = inDefault + "/serviceaccounts/robot"
	robotsName = "metadata: {name: robot}"
)

func (c client) token(spec string) string {
	c.t.Helper()
	return c.do("POST", robot+"/token", "spec: {"+spec+"}", inYAML).is(201).Get("status.token").Str
}

func (c client) callWith(token string) reply {
	c.t.Helper()
	return c.do("POST", whoAmI, "{}", "Authorization: Bearer "+token)
}

func (c client) reviewToken(token, audiences string) reply {
	c.t.Helper()
	return c.do("POST", "/apis/authentication.k8s.io/v1/tokenreviews", fmt.Sprintf("spec: {token: %s, audiences: [%s]}", token, audiences), inYAML).is(201)
}

func TestATokenDiesWithWhatItIsBoundTo(t *testing.T) {
	c := startRBAC(t)
	c.do("POST", inDefault+"/serviceaccounts", robotsName, inYAML).is(201)
	for kind, made := range map[string][2]string{
		"Secret": {inDefault + "/secrets", ""},
		"Node":   {"/api/v1/nodes", ""},
		"Pod":    {inDefault + "/pods", "spec: {serviceAccountName: robot, containers: [{name: c, image: i}]}"},
	} {
		ref := "boundObjectRef: {apiVersion: v1, name: robot, kind: " + kind
		c.do("POST", robot+"/token", "spec: {"+ref+"}}", inYAML).is(404)
		c.do("POST", made[0], robotsName+"\n"+made[1], inYAML).is(201)
		c.do("POST", robot+"/token", "spec: {"+ref+", uid: other}}", inYAML).is(409)
		token := c.token(ref + "}")
		c.callWith(token).is(201).has("status.userInfo.username", "system:serviceaccount:default:robot")
		c.do("DELETE", made[0]+"/robot", "").is(200)
		c.callWith(token).is(401)
	}

	token := c.token("")
	c.do("POST", localBindings, "{metadata: {name: b}, roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: ServiceAccount, name: robot}]}", inYAML).is(201)
	c.get(configMaps, "Authorization: Bearer "+token).is(200)
	c.do("DELETE", robot, "").is(200)
	c.do("POST", inDefault+"/serviceaccounts", robotsName, inYAML).is(201)
	c.reviewToken(token, "").is(201, "has been invalidated")
}

func TestATokenIsCheckedForItsAudienceDatesAndSignature(t *testing.T) {
	key := must(certs.Open(""))
	c := start(t, server.Options{RBAC: true, ServiceAccountKey: key.KeyPEM})
	c.do("POST", inDefault+"/serviceaccounts", robotsName, inYAML).is(201)
	c.do("POST", robot+"/token", "spec: {expirationSeconds: 599}", inYAML).is(422, "less than 10 minutes")

	foreign := c.token("audiences: [vault]")
	c.callWith(foreign).is(401)
	c.reviewToken(foreign, "other, vault").has("status.authenticated", "true").has("status.audiences", `["vault"]`)
	c.reviewToken(foreign, "").is(201, "is invalid for the target audiences").has("status.user", "{}")

	claims := jwt.MapClaims{}
	if _, _, err := jwt.NewParser().ParseUnverified(c.token(""), claims); err != nil {
		t.Fatal(err)
	}
	signedBy := func(key any) string { return must(jwt.NewWithClaims(jwt.SigningMethodES256, claims).SignedString(key)) }
	c.callWith(signedBy(key.PrivateKey)).is(201)
	c.callWith(signedBy(must(certs.Open("")).PrivateKey)).is(401)
	claims["exp"] = time.Now().Add(-2 * time.Minute).Unix()
	c.reviewToken(signedBy(key.PrivateKey), "").is(201, "has expired")
}

func TestTokensAndRolesOutliveARestartThatWritesNothing(t *testing.T) {
	file := filepath.Join(t.TempDir(), "data")
	restart := func() client {
		return start(t, server.Options{RBAC: true, Backend: must(storage.OpenBolt(file))})
	}
	c := restart()
	c.do("POST", inDefault+"/serviceaccounts", robotsName, inYAML).is(201)
	token, revision := c.token(""), c.get(clusterRoles).Get("metadata.resourceVersion").Str
	if err := c.Close(); err != nil {
		t.Fatal(err)
	}
	c = restart()
	c.callWith(token).is(201)
	c.get(clusterRoles).has("metadata.resourceVersion", revision)
}

func TestAPlaceholderIsIgnoredButNoServiceAccountToken(t *testing.T) {
	c := start(t, server.Options{RBAC: true, IgnoreUnknownTokens: true})
	c.do("POST", inDefault+"/serviceaccounts", robotsName, inYAML).is(201)
	token := c.token("")
	c.callWith("placeholder").is(201).has("status.userInfo.username", "admin")
	c.get(configMaps, "Authorization: Bearer "+token).is(403)
	c.do("DELETE", robot, "").is(200)
	c.callWith(token).is(401)
	startRBAC(t).callWith("placeholder").is(401)
}

// BenchmarkAccess shows what checking a token and its rights adds to a request, among a thousand bindings.
func BenchmarkAccess(b *testing.B) {
	c := startRBAC(b)
	c.do("POST", inDefault+"/serviceaccounts", robotsName, inYAML).is(201)
	for i := range 1000 {
		c.do("POST", localBindings, fmt.Sprintf("{metadata: {name: b%d}, roleRef: {kind: ClusterRole, name: admin}, "+
			"subjects: [{kind: ServiceAccount, name: %s}]}", i, strings.TrimSuffix(fmt.Sprint("robot-", i), "-999")), inYAML).is(201)
	}
	for name, headers := range map[string][]string{"admin": nil, "token": {"Authorization: Bearer " + c.token("")}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				c.get(robot, headers...).is(200)
			}
		})
	}
}
