package starter

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"benchmatrix/internal/accesslog"
	"benchmatrix/internal/human"
	"benchmatrix/internal/lazy"
	"benchmatrix/internal/textfile"
)

const (
	// sampleSize is how much of a file shows what it is.
	sampleSize  = 64 << 10
	maxHAR      = 250_000_000
	maxCurlFile = 1_000_000
)

var (
	harStart  = lazy.Regexp(`^\s*\{\s*"log"\s*:\s*\{`)
	curlStart = lazy.Regexp(`(?i)^(\s*#.*\n)*\s*(\$ +)?(\S*/)?curl(\.exe)?\s`)
	// Browsers also copy a request as a script.
	scriptStart = lazy.Regexp(`^\s*(\$session = New-Object|Invoke-WebRequest|(await )?fetch\()`)
)

// FromFile returns a bench.hcl for a server's configuration, an access log, a HAR file or a
// curl command. It tells which from the content.
func FromFile(path string) (file []byte, notices []string, err error) {
	sample := readSample(path)
	start, _ := textfile.Decode(sample)
	_, notLog := accesslog.Each(bytes.NewReader(sample), logMethods, func(accesslog.Entry) {})
	switch {
	case harStart().MatchString(start):
		file, notices, err = fromText(path, maxHAR, fromHAR)
	case curlStart().MatchString(start):
		file, notices, err = fromText(path, maxCurlFile, fromCurlScript)
	case scriptStart().MatchString(start):
		err = errors.New(`it is a script for PowerShell or JavaScript. ` + copyAsCurl)
	case len(sample) > 0 && !errors.Is(notLog, accesslog.ErrNotLog) && !isNginx(start) && !isApache(start):
		file, notices, err = fromLog(path)
	default:
		if file, notices, err = FromConfig(path); errors.Is(err, errNoConfig) || errors.Is(err, textfile.ErrBinary) {
			err = fmt.Errorf("%w. It is no HAR file or curl command either, and %w", err, notLog)
		}
		for i := range notices {
			notices[i] = "warning: " + notices[i]
		}
		return file, notices, err
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", human.OneLine(path), err)
	}
	return file, notices, err
}

// readSample returns nothing for a file that cannot be read, which FromConfig then explains.
func readSample(path string) (sample []byte) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		sample, _ = io.ReadAll(io.LimitReader(file, sampleSize))
	}
	return sample
}

func fromText(path string, limit int64, translate func(string) ([]byte, []string, error)) ([]byte, []string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	data, err := textfile.ReadAll(file, limit)
	if err != nil {
		return nil, nil, err
	}
	content, err := textfile.Decode(data)
	if err != nil {
		return nil, nil, err
	}
	return translate(content)
}
