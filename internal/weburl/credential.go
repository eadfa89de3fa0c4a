package weburl

import "regexp"

var (
	credentialName  = regexp.MustCompile(`(?i)auth|cookie|token|key|secret|passw|credential|session|signature|jwt|[cx]srf|bearer|(^|[_-])(pw|pass|pin|otp)($|[_-])|[_-]pwd`)
	credentialValue = regexp.MustCompile(`(?i)^(bearer|basic) |://[^/]*@`)
)

// IsCredential reports whether a header or an environment variable looks like a
// credential, by its name or by its value.
func IsCredential(name, value string) bool {
	return credentialName.MatchString(name) || credentialValue.MatchString(value)
}
