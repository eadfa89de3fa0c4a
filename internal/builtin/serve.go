// Package builtin is the built-in HTTP server, which answers each target's URL with a
// body of the target's size.
package builtin

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"mime"
	"net"
	"net/http"
	"path"
	"strconv"

	"benchmatrix/internal/fixtures"
)

// Serve answers HTTP/1.0, HTTP/1.1 and HTTP/2 without TLS with the files, until
// ctx ends. It closes the listener, and returns nil if ctx ended it.
func Serve(ctx context.Context, listener net.Listener, files []fixtures.File) error {
	defer listener.Close()
	handler, err := newHandler(files)
	if err != nil {
		return err
	}
	return handler.serve(ctx, listener)
}

// handler maps URLs to replies that are made ahead of time.
type handler struct {
	// byPath also answers for the queries that no target names.
	byPath  map[string]*reply
	byQuery map[[2]string]*reply
}

type reply struct {
	length, contentType []string
	body                fixtures.Body
}

var serverName = []string{"benchmatrix"}

func newHandler(files []fixtures.File) (*handler, error) {
	files, err := fixtures.OnOneServer(files)
	if err != nil {
		return nil, err
	}
	h := &handler{byPath: map[string]*reply{}, byQuery: map[[2]string]*reply{}}
	for _, file := range files {
		response := &reply{
			length:      []string{strconv.FormatInt(file.Size, 10)},
			contentType: []string{cmp.Or(mime.TypeByExtension(path.Ext(file.Path)), "text/plain")},
			body:        file.Body(),
		}
		if file.Query != "" {
			h.byQuery[[2]string{file.Path, file.Query}] = response
		}
		if file.Query == "" || h.byPath[file.Path] == nil {
			h.byPath[file.Path] = response
		}
	}
	return h, nil
}

func (h *handler) serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:   h,
		Protocols: new(http.Protocols),
		// Resets and failed accepts are normal under load, and the client reports them.
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	defer server.Close()
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (h *handler) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	header := w.Header()
	header["Server"] = serverName
	if request.ContentLength != 0 {
		if _, err := io.Copy(io.Discard, request.Body); err != nil {
			http.Error(w, "the request's body was cut short", http.StatusBadRequest)
			return
		}
	}
	urlPath := cmp.Or(request.URL.Path, "/")
	response := cmp.Or(h.byQuery[[2]string{urlPath, request.URL.RawQuery}], h.byPath[urlPath])
	if response == nil {
		http.Error(w, "no target asks for this path", http.StatusNotFound)
		return
	}
	header["Content-Length"], header["Content-Type"] = response.length, response.contentType
	if request.Method != http.MethodHead {
		// A failed write means that the client has left.
		_, _ = response.body.WriteTo(w)
	}
}
