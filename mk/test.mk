# `make test` needs only what `make setup` installs. `make interop` also needs Go and Maven, and tries the
# relay against other implementations. ARGS goes to pytest: `make e2e ARGS='-k queue'`.

PYTEST = VARIANT=$(VARIANT) PROFRELAY_TOOLS=$(abspath $(TOOLS)) $(PYTHON) -m pytest -q -n 3

PROFCHECK := github.com/open-telemetry/sig-profiling/profcheck/cmd/profcheck@v0.0.0-20260605055552-091960d5da90
H2SPEC    := github.com/summerwind/h2spec/cmd/h2spec@v2.2.1+incompatible
CONTRIB   := $(foreach name,transform filter, \
                 github.com/open-telemetry/opentelemetry-collector-contrib/processor/$(name)processor@v0.165.0)
COLLECTOR_SOURCE := ../shared/otelcol
INTEROP_TOOLS    := $(TOOLS)/otelcol $(TOOLS)/profcheck $(TOOLS)/h2spec $(TOOLS)/pprof

.PHONY: test e2e soak interop interop-tools symbolizer demo

test: unit e2e

e2e: $(BINARY) $(TOOLS)/venv/ready
	$(PYTEST) tests/e2e $(ARGS)

# Half an hour, or SOAK_SECONDS.
soak: $(BINARY) $(TOOLS)/venv/ready
	$(PYTEST) -n 0 -s tests/soak

interop: $(BINARY) $(TOOLS)/venv/ready interop-tools
	$(PYTEST) --dist loadgroup tests/interop $(ARGS)

interop-tools: symbolizer $(INTEROP_TOOLS) $(TOOLS)/prometheus $(TOOLS)/protos/v1.5 $(TOOLS)/protos/v1.8

# Without its source, the tests that need the Collector skip. It gains contrib's transform and filter.
$(TOOLS)/otelcol: $(wildcard $(COLLECTOR_SOURCE)/*) tests/interop/otelcol/processors.go
ifneq ($(wildcard $(COLLECTOR_SOURCE)),)
	@rm -rf $@.source && mkdir -p $@.source && install -m 644 $^ $@.source
	sed -i 's/Factories: factories,/Factories: factoriesWithProcessors,/' $@.source/main.go
	cd $@.source && go mod edit $(CONTRIB:%=-require=%) && go build -mod=mod -o ../otelcol .
endif

$(TOOLS)/profcheck:
	GOBIN=$(abspath $(TOOLS)) go install $(PROFCHECK)

# `go tool pprof` would compile this at its first use, in each test process at once.
$(TOOLS)/pprof:
	go build -o $@ cmd/pprof

symbolizer:
	$(call install_packages,llvm)

$(TOOLS)/h2spec:
	GOBIN=$(abspath $(TOOLS)) go install $(H2SPEC)

# The revisions that no Python release has.
$(TOOLS)/protos/v%:
	mvn --quiet --batch-mode dependency:copy -DoutputDirectory=$(abspath $(@D)) \
	    -Dartifact=io.opentelemetry.proto:opentelemetry-proto:$*.0-alpha
	python3 -m zipfile -e $(@D)/opentelemetry-proto-$*.0-alpha.jar $@

# With promtool, which later Debians package apart. Unpacked, since installing would start a server.
$(TOOLS)/prometheus:
	@rm -rf $@.package && mkdir -p $@.package
	cd $@.package && $(ONE_APT) apt-get download -qq prometheus \
	    && { $(ONE_APT) apt-get download -qq promtool 2>/dev/null || true; } \
	    && for package in *.deb; do dpkg -x $$package . || exit; done \
	    && cp usr/bin/promtool usr/bin/prometheus ..
	@rm -rf $@.package

demo: $(BINARY)
	@tools/demo.sh $(BINARY) tests/data/async-profiler-4.4-wall.pb
