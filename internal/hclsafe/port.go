package hclsafe

import (
	"errors"
	"math"
	"math/big"
	"slices"
	"strconv"

	"github.com/zclconf/go-cty/cty"

	"benchmatrix/internal/weburl"
)

// Port is the value of server.port, which can be passed on and written into text, and no more.
var Port = cty.MustParseNumberVal(weburl.PortPlaceholder)

var errPort = errors.New("the port is chosen when the server starts, so server.port can only be written as it is")

// holdsPort reports whether a value is the port of a server, or text with one in it.
func holdsPort(value cty.Value) bool {
	switch value, _ = value.Unmark(); {
	case !value.IsKnown() || value.IsNull():
		return false
	case value.Type() == cty.String:
		return weburl.AnyPortPlaceholder.MatchString(value.AsString())
	case value.Type() == cty.Number:
		number, accuracy := value.AsBigFloat().Int64()
		return accuracy == big.Exact && number > math.MaxUint16 && weburl.IsPortPlaceholder(strconv.FormatInt(number, 10))
	default:
		return false
	}
}

// altersPort reports whether a function would leave nothing of Port that could be filled in later.
func altersPort(function string) bool {
	return slices.Contains([]string{"base64encode", "parseint", "strlen", "strrev"}, function)
}
