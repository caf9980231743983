# One fuzz target for each tests/fuzz/NAME_fuzz.c.
#
# `make fuzz-replay`, a part of `make test`, gives each its seeds and past findings, in any build.
# `make fuzz [TARGET=NAME] [SECONDS=600]` runs each in turn under libFuzzer, ASan and UBSan.

FUZZ_NAMES   := $(sort $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c)))
FUZZ_CHOSEN  := $(or $(TARGET),$(FUZZ_NAMES))
FUZZ_SUPPORT := $(patsubst %.c,$(OUT)/obj/%.o,$(wildcard tests/fuzz/support/*.c))
FUZZ_CC      ?= clang
FUZZ_FLAGS   ?=
SECONDS      ?= 600

# Unlike gcc, clang 14 does not define the macro that turns on the arena's red zones.
SANITIZE_fuzz := -O1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all \
                 -fno-omit-frame-pointer -D__SANITIZE_ADDRESS__

# What a target starts from, beside its folder in tests/fuzz/seeds.
FUZZ_DATA_protobuf := $(wildcard tests/data/*.pb)
FUZZ_DATA_json     := $(wildcard tests/data/*.json)
FUZZ_DATA_capture  := tests/data/go-cpu.pprof tests/data/async-profiler-4.5-lock.pb
FUZZ_DATA_config   := $(wildcard config/*.yaml)

# The sources whose string literals are a target's dictionary.
FUZZ_WORDS_protobuf := src/profile/semconv.h src/transform/*.c src/transform/*/*.c
FUZZ_WORDS_pprof    := $(FUZZ_WORDS_protobuf)
FUZZ_WORDS_native   := src/codec/perf/*.c src/codec/gperftools/*.c src/transform/enrich/frame*.c
FUZZ_WORDS_folded   := $(FUZZ_WORDS_protobuf) src/codec/folded/*.c
FUZZ_WORDS_jfr      := src/codec/jfr/*.c
FUZZ_WORDS_json     := src/profile/semconv.h src/codec/json/*.c src/codec/otlp_json/*.c
FUZZ_WORDS_json_profiles := src/codec/v8/*.c src/codec/speedscope/*.c src/profile/unit.c
FUZZ_WORDS_config   := src/config/*.c src/service/*.c docs/keys.md
FUZZ_WORDS_resources := src/codec/otlp_json/*.c
FUZZ_WORDS_response := src/codec/otlp/response.c src/upstream/otlp_response.c
FUZZ_WORDS_workload := src/processor/k8sattributes/pod_*.c src/processor/container_names/names.c
FUZZ_WORDS_ottl     := src/ottl/*.c
FUZZ_WORDS_host     := src/net/address.c src/procfs/*.c
FUZZ_WORDS_push     := src/receiver/push_*.c src/codec/pyroscope/series.c
FUZZ_WORDS_http1_server := src/http/*.c
FUZZ_WORDS_http1_client := $(FUZZ_WORDS_http1_server)

# A seed that is not text is kept as NAME.hex, where `#` starts a comment.
fuzz_own_seeds = $(wildcard tests/fuzz/seeds/$(1)/*)
fuzz_seeds     = $(FUZZ_DATA_$(1)) $(filter-out %.hex,$(fuzz_own_seeds)) \
                 $(patsubst tests/fuzz/%.hex,$(OUT)/%.bin,$(filter %.hex,$(fuzz_own_seeds)))

# This target takes every format.
FUZZ_DATA_memory = $(foreach name,protobuf json pprof folded json_profiles, \
                       $(filter-out tests/data/%,$(call fuzz_seeds,$(name))))

FUZZ_SEEDS := $(foreach name,$(FUZZ_CHOSEN),$(call fuzz_seeds,$(name)))

.PHONY: fuzz fuzz-run fuzz-replay

test: fuzz-replay

fuzz-replay: $(FUZZ_CHOSEN:%=$(OUT)/replay/%) $(FUZZ_SEEDS)
	@$(foreach name,$(FUZZ_CHOSEN),$(OUT)/replay/$(name) $(call fuzz_seeds,$(name)) &&) true

fuzz:
	$(call install_packages,clang libclang-rt-dev)
	@$(MAKE) --no-print-directory VARIANT=fuzz CC='$(FUZZ_CC)' WERROR= fuzz-run

# The corpus stays between runs. An input that fails is left in build/fuzz/findings.
fuzz-run: $(FUZZ_CHOSEN:%=$(OUT)/fuzzer/%) $(FUZZ_SEEDS) $(FUZZ_CHOSEN:%=$(OUT)/words/%)
	@mkdir -p $(OUT)/findings $(FUZZ_CHOSEN:%=$(OUT)/corpus/%)
	@$(foreach name,$(FUZZ_CHOSEN),install -m 644 $(call fuzz_seeds,$(name)) $(OUT)/corpus/$(name) && \
	    $(OUT)/fuzzer/$(name) -max_total_time=$(SECONDS) -max_len=16384 -timeout=25 \
	        -print_final_stats=1 -artifact_prefix=$(OUT)/findings/$(name)- \
	        $(if $(FUZZ_WORDS_$(name)),-dict=$(OUT)/words/$(name)) \
	        $(FUZZ_FLAGS) $(OUT)/corpus/$(name) &&) true

$(OUT)/words/%: $(SOURCES)
	@mkdir -p $(@D)
	@grep -hv '^#include' /dev/null $(FUZZ_WORDS_$*) | tr '`' '"' \
	    | grep -o '"[][A-Za-z0-9_.:/-]\{2,48\}"' | sort -u >$@

$(OUT)/seeds/%.bin: tests/fuzz/seeds/%.hex
	@mkdir -p $(@D)
	@sed 's/#.*//' $< | tr -d ' \n' | tr a-f A-F | basenc --base16 --decode >$@

$(OUT)/libfuzz.a: $(FUZZ_SUPPORT)
	@rm -f $@
	@$(AR) rcsT $@ $^

$(OUT)/replay/%: $(OUT)/obj/tests/fuzz/%_fuzz.o $(OUT)/obj/tests/fuzz/replay.o $(OUT)/libfuzz.a $(LIBRARY)
	@mkdir -p $(@D)
	@$(CC) $(BASE_CFLAGS) $(BASE_LDFLAGS) -o $@ $^ $(LIBS)

$(OUT)/fuzzer/%: $(OUT)/obj/tests/fuzz/%_fuzz.o $(OUT)/libfuzz.a $(LIBRARY)
	@mkdir -p $(@D)
	@$(CC) $(BASE_CFLAGS) -fsanitize=fuzzer $(BASE_LDFLAGS) -o $@ $^ $(LIBS)

-include $(FUZZ_NAMES:%=$(OUT)/obj/tests/fuzz/%_fuzz.d) $(FUZZ_SUPPORT:.o=.d)
