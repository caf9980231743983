#include <stdlib.h>

#include "base/hash.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "config/suggest.h"
#include "config/url_secrets.h"
#include "telemetry/clock.h"
#include "telemetry/process.h"

static const struct command *const commands[] = {
    &command_top,        &command_diff,    &command_check,       &command_convert,
    &command_send,       &command_context, &command_validate,    &command_print_config,
    &command_components, &command_health,  &command_featuregate,
};

/* NULL once the error has been printed. */
static const struct command *find_command(const char *name, struct arena *arena)
{
    struct suggestion suggestion = suggestion_for(slice_from_string(name));

    for (size_t i = 0; i < ARRAY_LEN(commands); i++) {
        if (strcmp(name, commands[i]->syntax.command) == 0) {
            return commands[i];
        }
        suggestion_offer(&suggestion, commands[i]->syntax.command);
    }
    const char *hint = strpbrk(name, "./") != NULL ? "; a configuration is given with --config"
                                                   : "; see profrelay --help";
    print_error_line("unknown command \"%s\"%s", url_hide_secrets(arena, name),
                     suggestion.best != NULL ? suggestion_text(&suggestion, arena) : hint);
    return NULL;
}

static void print_help(const struct command *command)
{
    flags_print_help(&command->syntax);
    if (command != &command_daemon) {
        return;
    }
    print_format("\nCommands, each with its own --help:\n");
    for (size_t i = 0; i < ARRAY_LEN(commands); i++) {
        const struct syntax *syntax = &commands[i]->syntax;

        if (commands[i]->brief != NULL) {
            flags_print_row("", syntax->command, syntax->operands, commands[i]->brief);
        }
    }
}

/* `argv` starts with the command's name. */
static int invoke(const struct command *command, int argc, char **argv, struct arena *arena)
{
    void *options = arena_alloc_zeroed(arena, 1, MAX(command->options_size, 1));
    struct invocation invocation = {.options = options, .arena = arena};

    if (options == NULL) {
        print_error_line("out of memory");
        return command->failure;
    }
    switch (flags_parse(&command->syntax, argc, argv, arena, options, &invocation.operands)) {
    case FLAGS_PARSED:
        return command->run(&invocation);
    case FLAGS_HELP:
        print_help(command);
        return EXIT_SUCCESS;
    default:
        return command->failure;
    }
}

static int dispatch(int argc, char **argv, struct arena *arena)
{
    bool asks_help = argc > 1 && strcmp(argv[1], "help") == 0;
    int at = asks_help ? 2 : 1;
    bool is_named = at < argc && argv[at][0] != '-';
    const struct command *command = is_named ? find_command(argv[at], arena) : &command_daemon;
    int code = EXIT_SUCCESS;
    struct error err;

    if (command == NULL) {
        return EXIT_FAILURE;
    }
    if (asks_help) {
        print_help(command);
    } else if (argc == 2 && strcmp(argv[1], "-v") == 0) {
        code = invoke(command, 2, (char *[]){argv[0], "--version", NULL}, arena);
    } else {
        code = invoke(command, argc - is_named, argv + is_named, arena);
    }
    if (terminal_close(&err) != STATUS_OK) {
        print_error_line("%s", err.message);
        return EXIT_TROUBLE;
    }
    return code;
}

int main(int argc, char **argv)
{
    SCOPED_ARENA(arena, SIZE_MAX, NULL);

    random_fill(&hash_seed, sizeof hash_seed);
    terminal_open();
    process_mark_start();
    return dispatch(argc, argv, &arena);
}
