package remote

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"scalewright.dev/karpenter-bridge/internal/pb"
)

// Error is a failure in the protocol's terms. It wraps nothing: Karpenter abandons a whole
// scheduling pass over an error that matches context.DeadlineExceeded.
type Error struct {
	Kind pb.Error_Kind
	// Reason and Message are fit for a condition.
	Reason, Message string
	// detail differs from try to try, as a port number does. In a status it would defeat backoff.
	detail string
}

func (e *Error) Error() string {
	if e.detail != "" {
		return fmt.Sprintf("%s: %s: %s", e.Reason, e.Message, e.detail)
	}
	return fmt.Sprintf("%s: %s", e.Reason, e.Message)
}

// AsError returns the *Error in err, or else one of no kind that says the same.
func AsError(err error) *Error {
	if found, ok := errors.AsType[*Error](err); ok {
		return found
	}
	return &Error{Reason: "BridgeError", Message: oneLine(err.Error())}
}

// Is reports whether err is a failure of this kind.
func Is(err error, kind pb.Error_Kind) bool {
	return err != nil && AsError(err).Kind == kind
}

// NotReady says that a class cannot be used as it stands.
func NotReady(reason, format string, args ...any) error {
	return &Error{Kind: pb.Error_KIND_CLASS_NOT_READY, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Malformed says that a reply broke the protocol.
func Malformed(class *pb.Class, cause error) error {
	return &Error{Reason: "MalformedReply", Message: clean("the provider's reply is malformed: "+cause.Error(), class)}
}

// Gap says that a list lacks the part that the provider names.
func Gap(part string, class *pb.Class) error {
	return &Error{Reason: "IncompleteList", Message: clean("the list is incomplete: "+part, class)}
}

// ProviderError is a failure in the provider's own words, of which there may be none.
func ProviderError(failure *pb.Error, class *pb.Class) error {
	return &Error{
		Kind:    failure.GetKind(),
		Reason:  Reason(failure.GetReason(), "ProviderError", class),
		Message: cmp.Or(clean(failure.GetMessage(), class), "the provider gave no message"),
	}
}

// transportError takes no kind from the status code: a proxy can say NOT_FOUND too.
func transportError(err error, class *pb.Class) error {
	failure := status.Convert(err)
	// gRPC keeps only the text of a dialer's error.
	if class.GetCredentials() != nil && strings.Contains(failure.Message(), errNotLoopback.Error()) {
		return NotReady("InsecureConnection", "%s: replace --provider-insecure with the TLS flags", errNotLoopback)
	}
	if failure.Code() == codes.Unimplemented {
		// The kit's message says what to add to its configuration, and does not vary.
		message := "the provider does not serve Karpenter (gRPC status Unimplemented): " + failure.Message()
		return &Error{Reason: "KarpenterNotServed", Message: clean(message, class)}
	}
	return &Error{
		Reason:  "ProviderUnreachable",
		Message: fmt.Sprintf("the call to the provider ended with the gRPC status %s", failure.Code()),
		detail:  clean(failure.Message(), class),
	}
}
