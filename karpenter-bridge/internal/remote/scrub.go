package remote

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"scalewright.dev/karpenter-bridge/internal/pb"
)

const (
	// A run of this many letters and digits of a secret is blanked, wherever it was cut.
	minRun = 8
	// A secret with fewer than this many is blanked only as it is spelt, or ordinary words would go.
	minWhole = 4
)

// escape matches one character as a URL, JSON, a shell or HTML may write it, once or several times.
var escape = regexp.MustCompile(`%(25)*[[:xdigit:]]{2}|\\+(u[[:xdigit:]]{4}|x[[:xdigit:]]{2}|[0-3][0-7]{2}|[nrt])|&(#x?[[:xdigit:]]+|amp|lt|gt|quot|apos);`)

// scrub removes the class's Secret from text. A provider should never quote it, but one that
// passes a cloud's message on may do so unawares.
//
// There is no end to the ways of escaping a value, but they all leave letters and digits alone. So
// scrub compares only those.
func scrub(text string, class *pb.Class) string {
	blank := make([]bool, len(text))
	outlines := []outline{outlineOf(text), outlineOf(withoutEscapes(text))}
	for _, value := range class.GetCredentials().GetData() {
		for _, spelling := range spellings(value) {
			for _, at := range occurrences(text, spelling) {
				fill(blank[at : at+len(spelling)])
			}
		}
		for _, secret := range append(fields(value), encodings(value)...) {
			outlines[0].blankRuns(lettersOf(secret), blank)
			outlines[1].blankRuns(lettersOf(withoutEscapes(secret)), blank)
			outlines[1].blankRuns(lettersOf(secret), blank)
		}
	}

	var scrubbed strings.Builder
	for i := range len(text) {
		if !blank[i] {
			scrubbed.WriteByte(text[i])
		} else if i == 0 || !blank[i-1] {
			scrubbed.WriteString("[redacted]")
		}
	}
	return scrubbed.String()
}

// spellings catch a value that has too few letters and digits to be known by them.
func spellings(value []byte) []string {
	trimmed := strings.TrimSpace(string(value))
	if trimmed == "" {
		return nil
	}
	unquoted := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	return []string{trimmed, unquoted(strconv.Quote(trimmed)), unquoted(strconv.QuoteToASCII(trimmed)), url.QueryEscape(trimmed), url.PathEscape(trimmed)}
}

// fields returns the long values in a key file or a kubeconfig, or else the whole value. The keys
// of such a file are words that messages need.
func fields(value []byte) []string {
	value = bytes.TrimSpace(value)
	var document map[string]any
	isFile := bytes.HasPrefix(value, []byte("{")) || bytes.Contains(value, []byte("\n"))
	if !isFile || yaml.Unmarshal(value, &document) != nil || len(document) == 0 {
		return []string{string(value)}
	}
	var found []string
	for pending := []any{document}; len(pending) > 0; pending = pending[1:] {
		switch item := pending[0].(type) {
		case map[string]any:
			pending = slices.AppendSeq(pending, maps.Values(item))
		case []any:
			pending = append(pending, item...)
		case string:
			if len(item) >= minRun {
				found = append(found, item)
			}
		}
	}
	return found
}

// encodings allow for a value inside other data, such as "user:password" or user data. Its base64
// then depends on where it starts, and its last character on what follows.
func encodings(value []byte) []string {
	whole := bytes.TrimSpace(value)
	found := []string{base64.RawStdEncoding.EncodeToString(value)}
	for _, secret := range append(fields(value), string(whole)) {
		found = append(found, hex.EncodeToString([]byte(secret)), base64.RawStdEncoding.EncodeToString([]byte(secret)))
		for skip := range min(3, len(secret)) {
			rest := []byte(secret[skip:])
			found = append(found, base64.RawStdEncoding.EncodeToString(rest)[:len(rest)*4/3])
		}
	}
	return found
}

// outline is a text's letters and digits, in lower case.
type outline struct {
	letters string
	// offsets say where each letter is in the text, and runs where each run starts among the letters.
	offsets []int
	runs    map[string][]int
}

func outlineOf(text string) outline {
	o := outline{letters: lettersOf(text), runs: map[string][]int{}}
	for i := range len(text) {
		if isLetterOrDigit(rune(text[i])) {
			o.offsets = append(o.offsets, i)
		}
	}
	for i := 0; i+minRun <= len(o.letters); i++ {
		run := o.letters[i : i+minRun]
		o.runs[run] = append(o.runs[run], i)
	}
	return o
}

func (o outline) blankRuns(secret string, blank []bool) {
	blankAll := func(starts []int, length int) {
		for _, start := range starts {
			fill(blank[o.offsets[start] : o.offsets[start+length-1]+1])
		}
	}
	if len(secret) >= minWhole && len(secret) < minRun {
		blankAll(occurrences(o.letters, secret), len(secret))
	}
	for i := 0; i+minRun <= len(secret); i++ {
		blankAll(o.runs[secret[i:i+minRun]], minRun)
	}
}

func lettersOf(text string) string {
	return strings.ToLower(strings.Map(func(r rune) rune {
		if isLetterOrDigit(r) {
			return r
		}
		return -1
	}, text))
}

func isLetterOrDigit(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

// withoutEscapes keeps every other byte at its offset.
func withoutEscapes(text string) string {
	return escape.ReplaceAllStringFunc(text, func(found string) string { return strings.Repeat(" ", len(found)) })
}

func occurrences(text, part string) (offsets []int) {
	for from := 0; ; {
		found := strings.Index(text[from:], part)
		if found < 0 {
			return offsets
		}
		offsets = append(offsets, from+found)
		from += found + 1
	}
}

func fill(blank []bool) {
	for i := range blank {
		blank[i] = true
	}
}
