VERSION    ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
DATE       ?= $(shell git log -1 --format=%ct 2>/dev/null || date +%s)
PREFIX     ?= /usr/local
TARGETS    ?= $(foreach system,linux darwin freebsd,$(system)/amd64 $(system)/arm64)
LINTER     ?= golangci-lint
FUZZTIME   ?= 10s
BOMBARDIER := github.com/codesenberg/bombardier@v1.2.6
STAMP      := -ldflags '-X benchmatrix/internal/version.stamp=$(VERSION)'

# Not every shell expands the ~ in PREFIX=~/.local.
override PREFIX := $(patsubst ~/%,$(HOME)/%,$(PREFIX))

.PHONY: build share install uninstall dist test lint bench fuzz clean

build:
	CGO_ENABLED=0 go build $(STAMP) -o bin/benchmatrix ./cmd/benchmatrix

# bin/share is all that is installed beside the binary.
share: build
	rm -rf bin/share
	cd bin && mkdir -p share/man/man1 share/doc/benchmatrix share/bash-completion/completions \
		share/zsh/site-functions share/fish/vendor_completions.d
	SOURCE_DATE_EPOCH=$(DATE) CGO_ENABLED=0 go run -tags manpages $(STAMP) ./cmd/benchmatrix bin/share/man/man1
	bin/benchmatrix completion bash >bin/share/bash-completion/completions/benchmatrix
	bin/benchmatrix completion zsh >bin/share/zsh/site-functions/_benchmatrix
	bin/benchmatrix completion fish >bin/share/fish/vendor_completions.d/benchmatrix.fish
	cp -R README.md docs examples bin/share/doc/benchmatrix
	rm -rf bin/share/doc/benchmatrix/examples/results

install: share
	umask 022 && mkdir -p "$(DESTDIR)$(PREFIX)/bin" && (cd bin && find share -type f) | while read -r file; do \
		mkdir -p "$(DESTDIR)$(PREFIX)/$${file%/*}" && install -m 644 "bin/$$file" "$(DESTDIR)$(PREFIX)/$$file" || exit 1; \
	done
	install -m 755 bin/benchmatrix "$(DESTDIR)$(PREFIX)/bin/benchmatrix"

uninstall:
	cd "$(DESTDIR)$(PREFIX)" && rm -rf bin/benchmatrix share/doc/benchmatrix share/man/man1/benchmatrix*.1 \
		share/bash-completion/completions/benchmatrix share/zsh/site-functions/_benchmatrix \
		share/fish/vendor_completions.d/benchmatrix.fish

dist: share
	rm -rf dist
	CGO_ENABLED=0 go run ./internal/cmd/dist -version $(VERSION) -date $(DATE) -share bin/share -out dist $(TARGETS)

# RACE=1 adds the race detector, which needs a C compiler. Results are never
# cached, because go test sees neither the servers nor the binary that tests run.
test:
	$(if $(filter 1,$(RACE)),CGO_ENABLED=1 go test -race,CGO_ENABLED=0 go test) -count=1 $(TESTFLAGS) ./...

lint:
	@files=$$(gofmt -l .) && test -z "$$files" || { echo "gofmt would change:" $$files; exit 1; }
	CGO_ENABLED=0 $(LINTER) run --build-tags manpages ./...

# For example: make bench BENCHFLAGS='-only keepalive-small -rounds 3 -seconds 1'
bench: build bin/bombardier
	CGO_ENABLED=0 go build -o bin/bench ./internal/cmd/bench
	bin/bench $(BENCHFLAGS)

# The benchmark names a missing peer and goes on without it.
bin/bombardier:
	-CGO_ENABLED=0 GOBIN='$(CURDIR)/bin' go install $(BOMBARDIER)

# go test fuzzes one function at a time.
fuzz:
	@grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z0-9_]*' . | while IFS=': ' read -r file _ name; do \
		echo "$$name in $${file%/*}"; \
		CGO_ENABLED=0 go test -run='^$$' -fuzz="^$$name\$$" -fuzztime=$(FUZZTIME) -fuzzminimizetime=10x "$${file%/*}" || exit 1; \
	done

clean:
	rm -rf bin dist
