# Builds build/profrelay and its helper, build/profrelay-index. Each further job has a file of its
# own in mk/.
#
# VARIANT=asan or VARIANT=tsan builds with sanitizers, into build/VARIANT.
# WERROR=1 turns warnings into errors.

VERSION := $(shell cat VERSION)
VARIANT ?=
OUT     := build$(if $(VARIANT),/$(VARIANT))

# Where the tests' Python, peers and schemas are kept.
TOOLS  := $(or $(PROFRELAY_TOOLS),build/tools)
PYTHON := $(TOOLS)/venv/bin/python

SANITIZE_asan := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
SANITIZE_tsan := -O1 -fsanitize=thread

CFLAGS   ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 \
            $(if $(WERROR),-Werror)

# Fortification needs the optimiser, hides calls from the sanitizers, and yields to the builder's.
OPTIMISED := $(filter-out -O0,$(lastword $(filter -O%,$(CFLAGS))))
FORTIFY   := $(if $(VARIANT)$(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS)),, \
             $(if $(OPTIMISED),-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2))
HARDEN_CFLAGS  := -fPIE -fstack-protector-strong -fstack-clash-protection $(FORTIFY)
HARDEN_LDFLAGS := -pie -Wl,-z,relro,-z,now,-z,noexecstack

# Intel's Skylake family cannot cache a decoded jump that touches a 32-byte boundary. gcc and clang
# spell the padding for it differently, and have it only for x86. The compiler is asked once, at the
# first use, since `make setup` may only just have installed it.
PAD_SPELLINGS := -Wa,-mbranches-within-32B-boundaries -mbranches-within-32B-boundaries
accepted  = $(shell object=$$(mktemp) && echo 'typedef int t;' | $(CC) $(CPPFLAGS) $(CFLAGS) -Werror \
                $(1) -fno-lto -x c -c -o $$object - 2>/dev/null && echo $(1); rm -f $$object)
PAD_PROBE = $(firstword $(foreach flag,$(PAD_SPELLINGS),$(call accepted,$(flag))))
PAD_JUMPS = $(eval PAD_JUMPS := $$(PAD_PROBE))$(PAD_JUMPS)

BASE_CPPFLAGS = -D_GNU_SOURCE -Isrc -I$(OUT)/gen $(CPPFLAGS)
BASE_CFLAGS   = -std=c17 -pthread $(HARDEN_CFLAGS) $(PAD_JUMPS) $(CFLAGS) $(SANITIZE_$(VARIANT))
BASE_LDFLAGS  = -Wl,--as-needed -Wl,--export-dynamic-symbol=otel_thread_ctx_v1 $(HARDEN_LDFLAGS) \
                $(LDFLAGS)
LIBS := -levent_core -lnghttp2 -lhttp_parser -lssl -lcrypto -lprotobuf-c -ljansson -lyaml \
        -lisal -lzstd -lsnappy -llz4 -lpcre2-8 -lrdkafka -lresolv -lm

PROTOS    := $(wildcard proto/*.proto)
GENERATED := $(PROTOS:proto/%.proto=$(OUT)/gen/%.pb-c.c)
SOURCES   := $(sort $(shell find src -name '*.c' -not -path 'src/indexer/*'))
OBJECTS   := $(SOURCES:%.c=$(OUT)/obj/%.o) $(GENERATED:.c=.o)
LIBRARY   := $(OUT)/libprofrelay.a
BINARY    := $(OUT)/profrelay

# Only the helper that reads debug files links the libraries for them.
INDEXER         := $(OUT)/profrelay-index
INDEXER_OBJECTS := $(patsubst %.c,$(OUT)/obj/%.o,$(sort $(wildcard src/indexer/*.c)))
INDEXER_LIBS    := -ldw -lelf -liberty -llzma -lzstd -lm

.PHONY: all run clean libraries
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BINARY)

run: $(BINARY)
	$(BINARY)

clean:
	rm -rf build

$(BINARY): $(OBJECTS) | $(INDEXER)
	@echo "  LD  $@"
	@$(CC) $(BASE_CFLAGS) $(BASE_LDFLAGS) -o $@ $^ $(LIBS)

$(INDEXER): $(INDEXER_OBJECTS) $(LIBRARY)
	@echo "  LD  $@"
	@$(CC) $(BASE_CFLAGS) $(BASE_LDFLAGS) -o $@ $^ $(INDEXER_LIBS)

# Tests, fuzzers and the benchmark's tools link the same objects as the daemon.
$(LIBRARY): $(filter-out %/cli/main.o,$(OBJECTS))
	@rm -f $@
	@$(AR) rcsT $@ $^

$(OUT)/obj/src/base/version.o: VERSION
%/base/version.o %/base/version.ok: BASE_CPPFLAGS += -DPROFRELAY_VERSION='"$(VERSION)"'

$(OUT)/obj/src/%.o: src/%.c | libraries $(GENERATED)
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(CC) $(BASE_CPPFLAGS) $(BASE_CFLAGS) $(WARNINGS) -Wconversion -MMD -MP -c -o $@ $<

$(OUT)/gen/%.pb-c.c: proto/%.proto | libraries
	@mkdir -p $(@D)
	@echo "  GEN $<"
	@protoc-c -Iproto --c_out=$(@D) $<

$(OUT)/gen/%.pb-c.o: $(OUT)/gen/%.pb-c.c | $(GENERATED)
	@$(CC) $(BASE_CPPFLAGS) $(BASE_CFLAGS) -c -o $@ $<

include $(sort $(wildcard mk/*.mk))
-include $(OBJECTS:.o=.d) $(INDEXER_OBJECTS:.o=.d)
