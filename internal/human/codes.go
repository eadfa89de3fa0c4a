package human

import "strings"

// Codes lists names such as causes: "server_workers, listen_overflow".
func Codes[T ~string](codes []T) string {
	names := make([]string, len(codes))
	for i, code := range codes {
		names[i] = string(code)
	}
	return strings.Join(names, ", ")
}

// WithCodes adds any codes to text: "failed (server_workers, listen_overflow)".
func WithCodes[S, T ~string](text S, codes []T) string {
	if len(codes) == 0 {
		return string(text)
	}
	return strings.TrimSpace(string(text) + " (" + Codes(codes) + ")")
}
