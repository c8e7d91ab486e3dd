// Package wire turns what the registry returns into the bytes that a client asked for: JSON, YAML or protobuf,
// of whole objects, of their metadata, or of tables. Start reading at [Negotiate], then [Format.WriteObject].
package wire

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/munnerz/goautoneg"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	asTable        = "Table"
	asMetadata     = "PartialObjectMetadata"
	asMetadataList = "PartialObjectMetadataList"
)

// Format is the form of an answer.
type Format struct {
	mediaType string
	// as is the kind of meta.k8s.io, in asVersion, to turn objects into. Empty leaves them as they are.
	as, asVersion string
	include       metav1.IncludeObjectPolicy
	pretty        bool
}

// Offer says what an answer can be.
type Offer struct {
	List, Stream bool
	// HasProtobuf is asked only if the client prefers protobuf.
	HasProtobuf func() bool
}

// Negotiate returns the format that a request's Accept header prefers among those on offer.
func Negotiate(r *http.Request, query url.Values, offer Offer) (Format, error) {
	format, found := choose(r.Header.Get("Accept"), offer)
	switch {
	case !found:
		return Format{}, errNotAcceptable("only the following media types are accepted: " +
			"application/json, application/yaml, and for built-in kinds " + runtime.ContentTypeProtobuf)
	case format.as == asMetadata && offer.List:
		return Format{}, errNotAcceptable("you requested PartialObjectMetadata, but the requested object is a list")
	case format.as == asMetadataList && !offer.List:
		return Format{}, errNotAcceptable("you requested PartialObjectMetadataList, but the requested object is not a list")
	case format.as == asTable:
		switch format.include = metav1.IncludeObjectPolicy(query.Get("includeObject")); format.include {
		case "", metav1.IncludeNone, metav1.IncludeMetadata, metav1.IncludeObject:
		default:
			return Format{}, apierrors.NewBadRequest("includeObject must be 'Metadata', 'Object', 'None', or empty")
		}
	}
	format.pretty = !offer.Stream && wantsPretty(r, query)
	return format, nil
}

// Plain returns the format of an answer that is not a resource: the one preferred, or else JSON.
func Plain(r *http.Request) Format {
	format, found := choose(r.Header.Get("Accept"), Offer{HasProtobuf: func() bool { return true }})
	if !found {
		format.mediaType = runtime.ContentTypeJSON
	}
	return Format{mediaType: format.mediaType, pretty: wantsPretty(r, r.URL.Query())}
}

func choose(accept string, offer Offer) (Format, bool) {
	first, _, _ := strings.Cut(accept, ",")
	if accept == "" || first == runtime.ContentTypeJSON && !strings.Contains(accept, ";") {
		return Format{mediaType: runtime.ContentTypeJSON}, true
	}
	for _, clause := range goautoneg.ParseAccept(accept) {
		format := Format{mediaType: clause.Type + "/" + clause.SubType, as: clause.Params["as"], asVersion: clause.Params["v"]}
		if format.mediaType == "*/*" || format.mediaType == "application/*" {
			format.mediaType = runtime.ContentTypeJSON
		}
		if format.isConversion(clause.Params["g"]) && format.isOffered(offer) {
			return format, true
		}
	}
	return Format{}, false
}

// isConversion reports whether the format asks for no conversion, or for one that exists.
func (f Format) isConversion(group string) bool {
	if f.as == "" {
		return group == "" && f.asVersion == ""
	}
	return group == metav1.GroupName && (f.asVersion == "v1" || f.asVersion == "v1beta1" && f.as == asTable) &&
		(f.as == asTable || f.as == asMetadata || f.as == asMetadataList)
}

func (f Format) isOffered(offer Offer) bool {
	switch f.mediaType {
	case runtime.ContentTypeJSON:
		return true
	case runtime.ContentTypeYAML:
		return !offer.Stream
	case runtime.ContentTypeProtobuf:
		return f.as != asTable && (f.as != "" || offer.HasProtobuf())
	default:
		return false
	}
}

// IsProtobuf reports whether the answer is binary.
func (f Format) IsProtobuf() bool { return f.mediaType == runtime.ContentTypeProtobuf }

func wantsPretty(r *http.Request, query url.Values) bool {
	if text := query.Get("pretty"); text != "" {
		pretty, _ := strconv.ParseBool(text) // as in Kubernetes, other text is false
		return pretty
	}
	agent := r.UserAgent()
	return strings.HasPrefix(agent, "curl") || strings.HasPrefix(agent, "Wget") || strings.HasPrefix(agent, "Mozilla/5.0")
}

func errNotAcceptable(message string) error {
	return Failure(http.StatusNotAcceptable, metav1.StatusReasonNotAcceptable, message)
}
