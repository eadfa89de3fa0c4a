package importer

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"benchmatrix/matrix"
)

// ABTimedRequests is where ab -t stops, unless a later -n says otherwise.
const ABTimedRequests = 50_000

const (
	abValueFlags = "nctsbBpuTvxyzCHAPXgemZfE"
	abPlainFlags = "wikdSqlrIVh"
)

// ABFlag is one option of ab.
type ABFlag struct {
	Letter byte
	Value  string
}

// ABCommand is a command line of ab.
type ABCommand struct {
	// Flags are all the options, in their order.
	Flags []ABFlag
	// URL has a scheme, even if the command line has none.
	URL string
	// ab stops at Requests or at Limit, whichever comes first. Zero is no time limit.
	Requests    int64
	Limit       time.Duration
	Timeout     time.Duration
	Concurrency int
	Keepalive   bool
}

// Identity is the cell that the command measures. With two limits, the time
// is taken as the one that was meant, unless -n lowers the number of requests.
func (c ABCommand) Identity() matrix.Identity {
	id := matrix.Identity{Matrix: string(ab), Concurrency: c.Concurrency, Keepalive: c.Keepalive, Protocol: matrix.HTTP10}
	_, id.Target = splitURL(c.URL)
	if c.Limit > 0 && c.Requests >= ABTimedRequests {
		id.Duration = c.Limit
	} else {
		id.Requests = c.Requests
	}
	return id
}

// ParseAB reads ab's arguments as its getopt does. No error quotes a value that may be secret.
func ParseAB(args []string) (ABCommand, error) {
	c, rest, err := parseABPrefix(args)
	switch {
	case err != nil:
		return c, err
	case len(rest) > 0:
		return c, errors.New("ab takes one URL, after all of its flags. Quote a value that has a space in it")
	case int64(c.Concurrency) > c.Requests:
		return c, fmt.Errorf("ab refuses a concurrency (-c %d) above the number of requests (-n %d)", c.Concurrency, c.Requests)
	}
	return c, nil
}

// parseABPrefix also returns the words after the URL.
func parseABPrefix(args []string) (c ABCommand, rest []string, err error) {
	c = ABCommand{Requests: 1, Concurrency: 1}
	if c.Flags, rest, err = getopt(args); err != nil {
		return c, nil, err
	}
	for _, flag := range c.Flags {
		if err := c.apply(flag); err != nil {
			return c, nil, err
		}
	}
	if len(rest) == 0 {
		return c, nil, errors.New("the URL is missing from the end of ab's arguments")
	}
	if c.URL = strings.TrimSpace(rest[0]); !strings.Contains(strings.SplitN(c.URL, "?", 2)[0], "://") {
		c.URL = "http://" + c.URL
	}
	return c, rest[1:], nil
}

func (c *ABCommand) apply(flag ABFlag) error {
	if !strings.ContainsRune("ncts", rune(flag.Letter)) {
		c.Keepalive = c.Keepalive || flag.Letter == 'k'
		return nil
	}
	n, err := strconv.ParseInt(strings.TrimSpace(flag.Value), 10, 32)
	if err != nil || n < 0 || n == 0 && flag.Letter != 't' {
		return fmt.Errorf("ab's -%c needs a whole number from 1 to 2147483647, with no unit or separator", flag.Letter)
	}
	switch flag.Letter {
	case 'n':
		c.Requests = n
	case 'c':
		c.Concurrency = int(n)
	case 't':
		c.Limit, c.Requests = time.Duration(n)*time.Second, ABTimedRequests
	case 's':
		c.Timeout = time.Duration(n) * time.Second
	}
	return nil
}

// getopt stops at the first word that is no option, as that of POSIX does.
func getopt(args []string) (flags []ABFlag, rest []string, err error) {
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		letters := args[0][1:]
		if args = args[1:]; letters == "-" {
			break
		}
		for letters != "" {
			flag := ABFlag{Letter: letters[0]}
			switch letters = letters[1:]; {
			case strings.IndexByte(abPlainFlags, flag.Letter) >= 0:
			case strings.IndexByte(abValueFlags, flag.Letter) < 0:
				return nil, nil, fmt.Errorf("ab has no flag %+q", "-"+string(rune(flag.Letter)))
			case letters == "" && len(args) == 0:
				return nil, nil, fmt.Errorf("ab's -%c needs a value", flag.Letter)
			case letters == "":
				flag.Value, args = args[0], args[1:]
			default:
				flag.Value, letters = letters, ""
			}
			flags = append(flags, flag)
		}
	}
	return flags, args, nil
}
