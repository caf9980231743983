/* The release, from the file VERSION. Only version.c is compiled again when that changes. */
#ifndef BASE_VERSION_H
#define BASE_VERSION_H

extern const char version_number[];     /* 1.2.3 */
extern const char version_module[];     /* profrelay v1.2.3, as the Collector names a module. */
extern const char version_user_agent[]; /* profrelay/1.2.3 */

#endif
