package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	inJSON, inYAML, inProtobuf = runtime.ContentTypeJSON, runtime.ContentTypeYAML, runtime.ContentTypeProtobuf

	table        = ";as=Table;g=meta.k8s.io;v=v1"
	metadata     = ";as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
	metadataList = ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
)

func accepting(accept, query string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, "/?"+query, nil)
	r.Header.Set("Accept", accept)
	return r
}

func TestNegotiate(t *testing.T) {
	builtIn, custom := Offer{HasProtobuf: func() bool { return true }}, Offer{HasProtobuf: func() bool { return false }}
	for _, test := range []struct {
		accept, query string
		offer         Offer
		want          string // the media type and the conversion, or the code of the refusal
	}{
		{"", "", builtIn, inJSON},
		{"*/*", "", builtIn, inJSON},
		{"text/html, application/*", "", builtIn, inJSON},
		{inJSON + ", " + inProtobuf, "", builtIn, inJSON},
		{inJSON + ";q=0.5, " + inYAML, "", builtIn, inYAML},
		{"text/html", "", builtIn, "406"},
		{"application/json-seq", "", builtIn, "406"},
		{inYAML, "", Offer{Stream: true}, "406"},

		{inProtobuf + ", " + inJSON, "", builtIn, inProtobuf},
		{inProtobuf + ", " + inJSON, "", custom, inJSON},
		{inProtobuf, "", custom, "406"},

		{inJSON + table + ", " + inJSON, "", builtIn, inJSON + " Table"},
		{inProtobuf + table, "", builtIn, "406"},
		{inJSON + ";as=Table;g=meta.k8s.io;v=v2, " + inJSON, "", builtIn, inJSON},
		{inJSON + table, "includeObject=Some", builtIn, "400"},

		{inProtobuf + metadata, "", custom, inProtobuf + " PartialObjectMetadata"},
		{inJSON + metadata, "", Offer{List: true}, "406"},
		{inJSON + metadataList, "", Offer{List: true}, inJSON + " PartialObjectMetadataList"},
		{inJSON + metadataList, "", Offer{}, "406"},
	} {
		r := accepting(test.accept, test.query)
		format, err := Negotiate(r, r.URL.Query(), test.offer)
		got := strings.TrimSpace(format.mediaType + " " + format.as)
		if err != nil {
			got = fmt.Sprint(StatusOf(err).Code)
		}
		if got != test.want {
			t.Errorf("%q with %q: got %s, want %s", test.accept, test.query, got, test.want)
		}
	}
}

func TestWhoGetsIndentedJSON(t *testing.T) {
	for _, test := range []struct {
		agent, query string
		stream, want bool
	}{
		{"kubectl/v1.34", "", false, false},
		{"kubectl/v1.34", "pretty=true", false, true},
		{"OpenAPI-Generator/python", "pretty=True", false, true},
		{"curl/8", "", false, true},
		{"curl/8", "pretty=false", false, false},
		{"curl/8", "pretty=true", true, false},
	} {
		r := accepting("", test.query)
		r.Header.Set("User-Agent", test.agent)
		format, err := Negotiate(r, r.URL.Query(), Offer{Stream: test.stream})
		if err != nil || format.pretty != test.want {
			t.Errorf("%+v: got %t, %v", test, format.pretty, err)
		}
	}
}

// envelopeOf returns a Status in protobuf, as apimachinery's own types encode it.
func envelopeOf(t *testing.T, status *metav1.Status) []byte {
	t.Helper()
	message, statusErr := status.Marshal()
	unknown := runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: "v1", Kind: "Status"}, Raw: message}
	envelope, err := unknown.Marshal()
	if err := errors.Join(statusErr, err); err != nil {
		t.Fatal(err)
	}
	const emptyEncodingAndType = "\x1a\x00\x22\x00" // we leave these fields out
	return append([]byte("k8s\x00"), bytes.TrimSuffix(envelope, []byte(emptyEncodingAndType))...)
}

const goneAsJSON = `{"kind":"Status","apiVersion":"v1","metadata":{},"status":"Failure",` +
	`"message":"m","reason":"Gone","code":410}`

func TestAnErrorIsWrittenInTheFormatAskedFor(t *testing.T) {
	gone := Failure(http.StatusGone, metav1.StatusReasonGone, "m")
	for _, test := range []struct{ accept, contentType, body string }{
		{inJSON, inJSON, goneAsJSON + "\n"},
		{"text/html", inJSON, goneAsJSON + "\n"},
		{inJSON + table, inJSON, goneAsJSON + "\n"},
		{inYAML, inYAML,
			"apiVersion: v1\ncode: 410\nkind: Status\nmessage: m\nmetadata: {}\nreason: Gone\nstatus: Failure\n"},
		{inProtobuf, inProtobuf, string(envelopeOf(t, &gone.ErrStatus))},
	} {
		w := httptest.NewRecorder()
		WriteError(w, accepting(test.accept, ""), gone)
		contentType := w.Header().Get("Content-Type")
		if w.Code != http.StatusGone || contentType != test.contentType || w.Body.String() != test.body {
			t.Errorf("%s: got %d %s %q, want %q", test.accept, w.Code, contentType, w.Body, test.body)
		}
	}
}

func TestAnErrorSetsTheCodeAndRetryAfter(t *testing.T) {
	for _, test := range []struct {
		err        error
		code       int
		retryAfter string
	}{
		{errors.New("plain"), 500, ""},
		{fmt.Errorf("wrapped: %w", apierrors.NewBadRequest("m")), 400, ""},
		{apierrors.NewTooManyRequests("m", 3), 429, "3"},
	} {
		w := httptest.NewRecorder()
		WriteError(w, accepting("", ""), test.err)
		if retryAfter := w.Header().Get("Retry-After"); w.Code != test.code || retryAfter != test.retryAfter {
			t.Errorf("%v: got %d, Retry-After %q", test.err, w.Code, retryAfter)
		}
	}
}

func TestEventsAreFramedOnlyOnAStreamOfProtobuf(t *testing.T) {
	gone := Failure(http.StatusGone, metav1.StatusReasonGone, "m")
	// Its length takes two bytes.
	long := Failure(http.StatusGone, metav1.StatusReasonGone, strings.Repeat("m", 200))
	event := metav1.WatchEvent{Type: "ERROR", Object: runtime.RawExtension{Raw: envelopeOf(t, &long.ErrStatus)}}
	message, err := event.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	for name, test := range map[string]struct {
		writer *EventWriter
		cause  error
		want   string
	}{
		"JSON": {Format{mediaType: inJSON}.EventStream(&out), gone,
			`{"type":"ERROR","object":` + goneAsJSON + "}\n"},
		"protobuf messages": {Format{mediaType: inProtobuf}.EventMessages(&out), long, string(message)},
		"protobuf stream": {Format{mediaType: inProtobuf}.EventStream(&out), long,
			string(binary.BigEndian.AppendUint32(nil, uint32(len(message)))) + string(message)},
	} {
		out.Reset()
		if err := test.writer.WriteError(test.cause); err != nil || out.String() != test.want {
			t.Errorf("%s: got %q, %v\nwant %q", name, &out, err, test.want)
		}
	}
}
