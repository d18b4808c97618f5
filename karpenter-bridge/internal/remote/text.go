package remote

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"scalewright.dev/karpenter-bridge/internal/pb"
)

const (
	maxReasonBytes  = 128
	maxMessageBytes = 1024
	// A shorter piece of a value, such as the "}" of a key file, gives nothing away.
	minPieceBytes = 8
)

var notInReason = regexp.MustCompile(`^[^A-Za-z]+|[^A-Za-z0-9_]+`)

// Reason makes a provider's word fit for a condition. Karpenter copies reasons unchecked, and the
// API server refuses the whole status over one space.
func Reason(word, fallback string, class *pb.Class) string {
	if scrub(word, class) != word {
		return fallback
	}
	word = notInReason.ReplaceAllString(word, "")
	return cmp.Or(word[:min(len(word), maxReasonBytes)], fallback)
}

// clean scrubs first, since a cut could leave half of a value that no longer matches.
func clean(message string, class *pb.Class) string {
	return shorten(scrub(message, class))
}

func shorten(message string) string {
	if len(message) > maxMessageBytes {
		message = message[:maxMessageBytes] + "..."
	}
	return strings.ToValidUTF8(message, "")
}

// scrub removes the class's Secret from text. A provider should never quote it, but one that
// passes a cloud's message on may do so unawares.
func scrub(text string, class *pb.Class) string {
	var secrets []string
	for _, value := range class.GetCredentials().GetData() {
		secrets = append(secrets, spellings(string(value))...)
		for _, piece := range pieces(value) {
			if len(strings.TrimSpace(piece)) >= minPieceBytes {
				secrets = append(secrets, spellings(piece)...)
			}
		}
	}
	// The longest goes first, or a value that begins another would leave the other's tail.
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, secret := range secrets {
		pairs = append(pairs, secret, "[redacted]")
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// spellings returns a value as it is, and as a quoted string, a URL or a manifest would have it.
func spellings(value string) []string {
	trimmed := strings.TrimSpace(value)
	if trimmed == "" {
		return nil
	}
	quoted := strconv.Quote(trimmed)
	return []string{
		trimmed,
		quoted[1 : len(quoted)-1],
		url.QueryEscape(trimmed),
		base64.RawStdEncoding.EncodeToString([]byte(trimmed)),
		base64.RawStdEncoding.EncodeToString([]byte(value)),
	}
}

// pieces returns what might be quoted out of a file: its lines, and its fields if it is JSON.
func pieces(value []byte) []string {
	found := strings.Split(string(value), "\n")
	var fields map[string]any
	if json.Unmarshal(value, &fields) == nil {
		for _, field := range fields {
			if text, ok := field.(string); ok {
				found = append(append(found, text), strings.Split(text, "\n")...)
			}
		}
	}
	return found
}
