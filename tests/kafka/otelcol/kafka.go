// Adds contrib's Kafka receiver and exporter to the minimal Collector, whose source this file joins.
package main

import (
	"github.com/open-telemetry/opentelemetry-collector-contrib/exporter/kafkaexporter"
	"github.com/open-telemetry/opentelemetry-collector-contrib/receiver/kafkareceiver"
	"go.opentelemetry.io/collector/otelcol"
)

func factoriesWithKafka() (otelcol.Factories, error) {
	all, err := factories()
	if err != nil {
		return all, err
	}
	receiver, exporter := kafkareceiver.NewFactory(), kafkaexporter.NewFactory()
	all.Receivers[receiver.Type()] = receiver
	all.Exporters[exporter.Type()] = exporter
	return all, nil
}
