#include "exporter/otlp_common.h"

enum compression exporter_check_preset(struct config_check *check,
                                       const struct exporter_settings *common,
                                       enum compression_dialect dialect, const char *compression)
{
    const struct preset *preset = preset_of(common->backend);
    const char *backend = backend_names[common->backend];
    enum compression chosen = COMPRESSION_NONE;

    if (strcmp(compression, "none") != 0 &&
        !compression_from_name(dialect, slice_from_string(compression), &chosen)) {
        config_reject(check, "compression", "\"%.50s\" is not one of gzip, zstd, snappy%s and none",
                      compression,
                      dialect == DIALECT_HTTP ? ", x-snappy-framed, zlib, deflate, lz4" : "");
    }
    if (preset->gzip_only && chosen != COMPRESSION_NONE && chosen != COMPRESSION_GZIP) {
        config_reject(check, "compression", "%s takes gzip or none", backend);
    }
    if (preset->grpc_only && dialect == DIALECT_HTTP) {
        config_reject(check, "backend", "%s speaks only gRPC; use otlp_grpc", backend);
    }
    if (common->backend != BACKEND_GENERIC && common->revision != REVISION_AUTO &&
        common->revision != REVISION_CURRENT) {
        config_warn(check, "revision", "the %s preset is made for releases that read %s", backend,
                    revision_names[REVISION_CURRENT]);
    }
    return chosen;
}

enum compression otlp_check_exporter(struct config_check *check,
                                     const struct exporter_settings *common,
                                     enum compression_dialect dialect, const char *compression)
{
    if (common->backend == BACKEND_PYROSCOPE_PUSH) {
        config_reject(check, "backend", "pyroscope-push is not OTLP; use the pyroscope exporter");
    }
    return exporter_check_preset(check, common, dialect, compression);
}

void otlp_exporter_cancel(struct component *self, struct attempt *attempt)
{
    (void)self;
    otlp_cancel(attempt);
}

void otlp_exporter_send(struct component *self, struct attempt *attempt)
{
    otlp_send(self->state, attempt);
}

void otlp_exporter_destroy(struct component *self)
{
    upstream_close(&((struct otlp_target *)self->state)->upstream);
}
