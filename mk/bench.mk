# `make bench` compares the relay with the Collector and with nghttpx, in one run. It needs Go and
# the corpus. `make bench ARGS=all` adds every further case; docs/performance.md names them.

BENCH_PACKAGES := libev4 libc-ares2 libjemalloc2 libsystemd0 time valgrind

.PHONY: bench
bench: $(BINARY) $(OUT)/bench/driver $(TOOLS)/venv/ready $(TOOLS)/otelcol $(TOOLS)/nghttpx
	@PYTHONPATH=tests:bench PROFRELAY_TOOLS=$(abspath $(TOOLS)) $(PYTHON) bench/run.py $(ARGS)

$(OUT)/bench/driver: $(wildcard bench/*.[ch]) $(LIBRARY)
	@mkdir -p $(@D)
	@$(CC) $(BASE_CPPFLAGS) $(BASE_CFLAGS) $(WARNINGS) $(BASE_LDFLAGS) -o $@ $(filter-out %.h,$^) $(LIBS)

bench: $(OUT)/bench/lookup

$(OUT)/bench/lookup: bench/symbols/lookup.c $(LIBRARY)
	$(call install_packages,llvm time)
	@mkdir -p $(@D)
	@$(CC) $(BASE_CPPFLAGS) $(BASE_CFLAGS) $(WARNINGS) $(BASE_LDFLAGS) -o $@ $^ $(LIBS)

bench: $(TOOLS)/jfr-converter.jar $(TOOLS)/pprof

$(TOOLS)/jfr-converter.jar:
	mvn --quiet --batch-mode dependency:copy -Dmdep.stripVersion -DoutputDirectory=$(abspath $(@D)) \
	    -Dartifact=tools.profiler:jfr-converter:$(ASYNC_PROFILER_VERSION)

# Unpacked, since installing the package would start a server.
$(TOOLS)/nghttpx:
	$(call install_packages,$(BENCH_PACKAGES))
	@rm -rf $@.package && mkdir -p $@.package
	cd $@.package && $(ONE_APT) apt-get download -qq nghttp2-proxy && dpkg -x *.deb . && cp usr/sbin/nghttpx ..
	@rm -rf $@.package
