package weburl

import (
	"fmt"
	"hash/crc32"
	"regexp"
)

// PortPlaceholder stands for server.port until an instance of the server starts. It is no valid
// port, so it cannot be dialled by mistake, and it is a number, so it survives any formatting.
const PortPlaceholder = "739184526"

// PortPlaceholderOf is like PortPlaceholder, for servers.NAME.port. It goes by the
// name alone, so that it is the same in every revision of a file.
func PortPlaceholderOf(server string) string {
	return fmt.Sprintf("62807%09d1", crc32.ChecksumIEEE([]byte(server))%1e9)
}

// AnyPortPlaceholder matches the placeholders of both kinds.
var AnyPortPlaceholder = regexp.MustCompile(PortPlaceholder + `|62807\d{9}1`)

// IsPortPlaceholder reports whether the text is a placeholder and no more.
func IsPortPlaceholder(text string) bool {
	return text != "" && AnyPortPlaceholder.FindString(text) == text
}
