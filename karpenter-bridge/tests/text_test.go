package tests

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"html"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"scalewright.dev/karpenter-bridge/internal/pb"
	"scalewright.dev/karpenter-bridge/internal/remote"
)

// shown is what becomes of a provider's text, for a class with this Secret.
func shown(secret, text string) string {
	class := &pb.Class{Credentials: &pb.Credentials{Data: map[string][]byte{"token": []byte(secret)}}}
	message := remote.AsError(remote.Malformed(class, errors.New(text))).Message
	return strings.TrimPrefix(message, "the provider's reply is malformed: ")
}

func TestASecretIsBlankedWholeCutOrEscaped(t *testing.T) {
	inJSON := func(text string) string { return string(must(json.Marshal(text))) }
	inBase64 := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	spellings := map[string]func(string) string{
		"as it is":        func(s string) string { return s },
		"upper case":      strings.ToUpper,
		"JSON":            inJSON,
		"JSON twice":      func(s string) string { return inJSON(inJSON(s)) },
		"JSON with \\/":   func(s string) string { return strings.ReplaceAll(inJSON(s), "/", `\/`) },
		"ASCII":           strconv.QuoteToASCII,
		"shell quotes":    func(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" },
		"shell backslash": func(s string) string { return regexp.MustCompile(`\W`).ReplaceAllString(s, `\$0`) },
		"URL query":       url.QueryEscape,
		"URL path":        url.PathEscape,
		"URL twice":       func(s string) string { return strings.ToLower(url.QueryEscape(url.QueryEscape(s))) },
		"HTML":            html.EscapeString,
		"hex":             func(s string) string { return hex.EncodeToString([]byte(s)) },
		"base64":          inBase64,
		"base64 for URLs": func(s string) string { return base64.URLEncoding.EncodeToString([]byte(s)) },
		"base64 after 1":  func(s string) string { return inBase64(":" + s + "!") },
		"base64 after 2":  func(s string) string { return inBase64("u:" + s + "!") },
	}
	// What may be left is punctuation, and the few characters at either end that an encoding shares.
	remnant := regexp.MustCompile(`^refused \W*\w{0,4}\[redacted\](%25\w\w)?\W*\w{0,5}\W* by the cloud$`)
	for _, secret := range []string{"dop_v1_9f86d081884c7d659a2feaa0c55ad015", `kQ7/x'Zr"2m&Wp<4v+Jé8s\Lc 5t%Hb3`} {
		for name, spell := range spellings {
			whole := spell(secret)
			for _, quoted := range []string{whole, whole[:len(whole)*2/3] + "..."} {
				if got := shown(secret, "refused "+quoted+" by the cloud"); !remnant.MatchString(got) {
					t.Errorf("%s: %s became: %s", name, quoted, got)
				}
			}
		}
	}
}

func TestAFilesValuesAreBlankedAndItsKeysAreNot(t *testing.T) {
	w := &world{T: t}
	const text = "the certificate and the token 9f86d081884c7d... were refused"
	for _, file := range []string{
		`{"certificate": {"users": [{"token": "9f86d081884c7d659a2feaa0"}]}}`,
		"certificate:\n  users:\n  - token: 9f86d081884c7d659a2feaa0\n",
	} {
		w.equal(shown(file, text), "the certificate and the token [redacted]... were refused")
	}
}

func TestAProvidersTextStaysOnOneLine(t *testing.T) {
	w := &world{T: t}
	w.equal(shown("", "no\r\nINFO deleted\x1b[2K\u2028all\u202e"), "no  INFO deleted [2K all ")
}
