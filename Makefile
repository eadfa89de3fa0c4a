VERSION    ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
DATE       ?= $(shell git log -1 --format=%ct 2>/dev/null || date +%s)
# A package must name a contact with a mail address.
MAINTAINER ?= $(shell git log -1 --format='%cn <%ce>' 2>/dev/null || echo The benchmatrix project)
PREFIX     ?= /usr/local
TARGETS    ?= $(foreach system,linux darwin freebsd,$(system)/amd64 $(system)/arm64)
LINTER     ?= golangci-lint
FUZZTIME   ?= 10s
PUBLIC     := matrix exec output
STAMP      := -ldflags '-X benchmatrix/internal/version.stamp=$(VERSION)'

# Not every shell expands the ~ in PREFIX=~/.local.
override PREFIX := $(patsubst ~/%,$(HOME)/%,$(PREFIX))

# Tools are built into bin/ at these versions, and stay out of go.mod.
apidiff    := golang.org/x/exp/cmd/apidiff@v0.0.0-20261211212107-2c960c75c82f
bombardier := github.com/codesenberg/bombardier@v1.2.6
nfpm       := github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0

.PHONY: build share install uninstall dist test lint api api-release bench fuzz clean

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

# The environment carries a name that has quotes in it.
dist: export MAINTAINER := $(MAINTAINER)
dist: share bin/nfpm
	rm -rf dist
	umask 022 && CGO_ENABLED=0 go run ./internal/cmd/dist -version $(VERSION) -date $(DATE) -maintainer "$$MAINTAINER" \
		-share bin/share -nfpm '$(CURDIR)/bin/nfpm' -out dist $(TARGETS)

# RACE=1 adds the race detector, which needs a C compiler. By default it adds a second to
# the exit of each helper process, and slows internal/tune, which has one goroutine, tenfold.
RACE_TEST := GORACE=atexit_sleep_ms=0 CGO_ENABLED=1 go test -race -gcflags=benchmatrix/internal/tune=-race=false
# Results are never cached, because go test sees neither the servers nor the binary that tests run.
GO_TEST    = $(if $(filter 1,$(RACE)),$(RACE_TEST),CGO_ENABLED=0 go test) -count=1

# e2e runs alone, as a cause is easily missed in a short cell while other work fills the
# cores. Its parallel tests mostly wait.
test:
	$(GO_TEST) $(TESTFLAGS) $$(go list ./... | grep -v '/e2e$$')
	$(GO_TEST) -parallel 4 $(TESTFLAGS) ./e2e

lint:
	@files=$$(gofmt -l .) && test -z "$$files" || { echo "gofmt would change:" $$files; exit 1; }
	CGO_ENABLED=0 $(LINTER) run --build-tags manpages ./...

# api fails if a Go program that uses the last release might no longer compile.
# apidiff exits 0 whatever it finds, so its output decides.
api: bin/apidiff
	@status=0; for package in $(PUBLIC); do \
		changes=$$(CGO_ENABLED=0 bin/apidiff -incompatible .ci/api/$$package.export ./$$package) || exit 1; \
		test -z "$$changes" || { printf 'package %s breaks its released API:\n%s\n' $$package "$$changes"; status=1; }; \
	done; exit $$status

# Run this for a release, and commit .ci/api: from then on, api also guards what was added.
api-release: api
	for package in $(PUBLIC); do \
		CGO_ENABLED=0 GOFLAGS="$$(go env GOFLAGS) -trimpath" bin/apidiff -w .ci/api/$$package.export ./$$package || exit 1; \
	done

# For example: make bench BENCHFLAGS='-only keepalive-small -rounds 3 -seconds 1'
# The benchmark names a missing peer and goes on without it.
bench: build
	-$(MAKE) bin/bombardier
	CGO_ENABLED=0 go build -o bin/bench ./internal/cmd/bench
	bin/bench $(BENCHFLAGS)

bin/apidiff bin/bombardier bin/nfpm: Makefile
	CGO_ENABLED=0 GOBIN='$(CURDIR)/bin' go install $($(@F)) && touch $@

# go test fuzzes one function at a time.
fuzz:
	@grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z0-9_]*' . | while IFS=': ' read -r file _ name; do \
		echo "$$name in $${file%/*}"; \
		CGO_ENABLED=0 go test -run='^$$' -fuzz="^$$name\$$" -fuzztime=$(FUZZTIME) -fuzzminimizetime=10x "$${file%/*}" || exit 1; \
	done

clean:
	rm -rf bin dist
