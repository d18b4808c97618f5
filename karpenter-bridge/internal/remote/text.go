package remote

import (
	"cmp"
	"regexp"
	"strings"
	"unicode"

	"scalewright.dev/karpenter-bridge/internal/pb"
)

const (
	maxReasonBytes  = 128
	maxMessageBytes = 1024
	// A reply may hold megabytes, of which only the start is shown.
	maxScrubbedBytes = 16 * maxMessageBytes
)

var notInReason = regexp.MustCompile(`^[^A-Za-z]+|[^A-Za-z0-9_]+`)

// Reason makes a provider's word fit for a condition. Karpenter copies reasons unchecked, and the
// API server refuses the whole status over one space.
func Reason(word, fallback string, class *pb.Class) string {
	word = word[:min(len(word), maxScrubbedBytes)]
	if scrub(word, class) != word {
		return fallback
	}
	word = notInReason.ReplaceAllString(word, "")
	return cmp.Or(word[:min(len(word), maxReasonBytes)], fallback)
}

// clean scrubs first, since a cut could leave a piece of a value that is too short to be known.
func clean(message string, class *pb.Class) string {
	return oneLine(scrub(message[:min(len(message), maxScrubbedBytes)], class))
}

// oneLine leaves nothing that starts a line or moves a terminal's cursor. The log is JSON, but
// kubectl prints conditions and Events as they are, and so does many a log viewer.
func oneLine(message string) string {
	if len(message) > maxMessageBytes {
		message = message[:maxMessageBytes] + "..."
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, strings.ToValidUTF8(message, ""))
}
