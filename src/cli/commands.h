/* Declares the commands of the program. A new one is a file and a line in main.c's table, which
 * also lists it in --help. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "cli/flags.h"

/* The exit code for errors of a command that gives 1 another meaning, as `check` does, and of any
 * command whose output could not be written. */
enum { EXIT_TROUBLE = 2 };

/* A command line that has been parsed. */
struct invocation {
    const void *options; /* Zeroed, and then filled by the flags. */
    struct arguments operands;
    struct arena *arena; /* Has no limit, and lasts until the command returns. */
};

struct command {
    struct syntax syntax;
    const char *brief; /* For the list of commands; NULL leaves it out. */
    size_t options_size;
    int failure;                                     /* The exit code for a wrong command line. */
    int (*run)(const struct invocation *invocation); /* Returns the exit code. */
};

extern const struct command command_daemon, command_validate, command_print_config,
    command_featuregate, command_components, command_health, command_check, command_convert,
    command_send, command_context, command_top, command_diff;

#endif
