VERSION    ?= $(shell git describe --tags --always --dirty 2>/dev/null)
LINT       ?= golangci-lint
FUZZTIME   ?= 10s
BOMBARDIER := github.com/codesenberg/bombardier@v1.2.6

.PHONY: build test lint bench fuzz clean

build:
	CGO_ENABLED=0 go build -ldflags '-X benchmatrix/internal/version.stamp=$(VERSION)' -o bin/benchmatrix ./cmd/benchmatrix

# RACE=1 adds the race detector, which needs a C compiler. Results are never
# cached, because go test sees neither the servers nor the binary that tests run.
test:
	$(if $(filter 1,$(RACE)),CGO_ENABLED=1 go test -race,CGO_ENABLED=0 go test) -count=1 $(TESTFLAGS) ./...

lint:
	@files=$$(gofmt -l .) && test -z "$$files" || { echo "gofmt would change:" $$files; exit 1; }
	CGO_ENABLED=0 $(LINT) run ./...

# For example: make bench BENCHFLAGS='-only keepalive-small -rounds 3 -seconds 1'
bench: build bin/bombardier
	CGO_ENABLED=0 go build -o bin/bench ./internal/bench
	bin/bench $(BENCHFLAGS)

# The benchmark names a missing peer and goes on without it.
bin/bombardier:
	-CGO_ENABLED=0 GOBIN='$(CURDIR)/bin' go install $(BOMBARDIER)

# go test fuzzes one function at a time.
fuzz:
	@grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z0-9_]*' . | while IFS=': ' read -r file _ name; do \
		echo "$$name in $${file%/*}"; \
		CGO_ENABLED=0 go test -run='^$$' -fuzz="^$$name\$$" -fuzztime=$(FUZZTIME) "$${file%/*}" || exit 1; \
	done

clean:
	rm -rf bin dist
