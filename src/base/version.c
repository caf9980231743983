#include "base/version.h"

const char version_number[] = PROFRELAY_VERSION;
const char version_module[] = "profrelay v" PROFRELAY_VERSION;
const char version_user_agent[] = "profrelay/" PROFRELAY_VERSION;
