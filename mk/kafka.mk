# The peers of the Kafka tests. `make interop` uses the broker for one test. `make kafka-test` runs the
# others against it, and builds a Collector for them; it is not part of CI.

KAFKA_CONTRIB := $(foreach name,receiver/kafkareceiver exporter/kafkaexporter, \
                     github.com/open-telemetry/opentelemetry-collector-contrib/$(name)@v0.165.0)

.PHONY: kafka-test kafka-tools

kafka-test: $(BINARY) $(TOOLS)/venv/ready kafka-tools
	$(PYTEST) -n 0 -s tests/kafka $(ARGS)

kafka-tools: $(TOOLS)/kafka/complete $(TOOLS)/otelcol-kafka

interop-tools: $(TOOLS)/kafka/complete

bench: $(if $(filter kafka all,$(ARGS)),kafka-tools)

$(TOOLS)/kafka/complete: tests/kafka/pom.xml
	mvn --quiet --batch-mode --file $< dependency:copy-dependencies -DincludeScope=runtime \
	    -DoutputDirectory=$(abspath $(@D))
	@touch $@

# Without its source, the tests that need the Collector skip.
$(TOOLS)/otelcol-kafka: $(wildcard ../shared/otelcol/*) tests/kafka/otelcol/kafka.go
ifneq ($(wildcard ../shared/otelcol),)
	@rm -rf $@.source && mkdir -p $@.source && install -m 644 $^ $@.source
	sed -i 's/Factories: factories,/Factories: factoriesWithKafka,/' $@.source/main.go
	cd $@.source && go mod edit $(KAFKA_CONTRIB:%=-require=%) && go build -mod=mod -o ../$(@F) .
endif
