# `make setup` installs what the build and `make test` need on Debian 12: packages, and under
# build/tools a Python environment and the published OTLP schemas.

# Each header, and the package that has it.
HEADERS := event2/event.h=libevent-dev nghttp2/nghttp2.h=libnghttp2-dev \
           http_parser.h=libhttp-parser-dev openssl/ssl.h=libssl-dev \
           protobuf-c/protobuf-c.h=libprotobuf-c-dev jansson.h=libjansson-dev yaml.h=libyaml-dev \
           isa-l/igzip_lib.h=libisal-dev zstd.h=libzstd-dev snappy-c.h=libsnappy-dev \
           lz4frame.h=liblz4-dev xxhash.h=libxxhash-dev pcre2.h=libpcre2-dev \
           elfutils/libdw.h=libdw-dev gelf.h=libelf-dev libiberty/demangle.h=libiberty-dev \
           lzma.h=liblzma-dev librdkafka/rdkafka.h=librdkafka-dev
BUILD_PACKAGES := gcc libc6-dev protobuf-c-compiler \
                  $(foreach pair,$(HEADERS),$(lastword $(subst =, ,$(pair))))
TEST_PACKAGES  := libcmocka-dev zlib1g-dev python3-venv ca-certificates curl binutils

# The releases of opentelemetry-proto, for Python, that carry each revision.
SCHEMAS := v1.7=1.37.0 v1.9=1.42.1 v1.10=1.46.1

# Only one apt can run at a time, and make may run several rules at once.
ONE_APT := flock $(abspath mk/setup.mk)

# $(call install_packages,NAMES) installs those that are missing.
define install_packages
@missing=$$(for name in $(1); do \
    dpkg-query -W -f '$${Status}\n' $$name 2>/dev/null | grep -q 'ok installed' || echo $$name; done); \
if [ -n "$$missing" ]; then \
    sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
    command -v apt-get >/dev/null || { \
        echo "There is no apt-get. Install your system's equals of:" $$missing >&2; exit 1; }; \
    [ -z "$$sudo" ] || command -v sudo >/dev/null || { \
        echo "There is no sudo. As root, run: apt-get update && apt-get install" $$missing >&2; exit 1; }; \
    echo "Installing" $$missing; \
    $(ONE_APT) $$sudo apt-get update -qq && $(ONE_APT) $$sudo env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq -o Dpkg::Use-Pty=0 --no-install-recommends $$missing >/dev/null; \
fi
endef

.PHONY: setup libraries

setup:
	$(call install_packages,$(BUILD_PACKAGES) $(TEST_PACKAGES))

# With `make -j setup run`, the build waits for the packages.
libraries: | $(filter setup,$(MAKECMDGOALS))
	@missing=$$(command -v protoc-c >/dev/null || echo protobuf-c-compiler; \
	    command -v $(firstword $(CC)) >/dev/null || { echo gcc; exit; }; \
	    for pair in $(HEADERS); do \
	        printf '#if !__has_include(<%s>)\n%s\n#endif\n' $${pair%=*} $${pair#*=}; \
	    done | $(CC) $(CPPFLAGS) -E -P -x c -); \
	[ -z "$$(echo $$missing)" ] || { \
	    echo "These Debian packages are missing:" $$missing; \
	    echo "'make setup' installs them."; exit 1; } >&2

$(TOOLS)/venv/ready: tests/requirements.txt | $(filter setup,$(MAKECMDGOALS))
	python3 -m venv $(TOOLS)/venv
	$(PYTHON) -m pip install --quiet --disable-pip-version-check -r $<
	@for pair in $(SCHEMAS); do \
	    $(PYTHON) -m pip install --quiet --disable-pip-version-check --no-deps --upgrade \
	        --target $(TOOLS)/schemas/$${pair%=*} opentelemetry-proto==$${pair#*=} || exit; \
	done
	@touch $@
