# Bash completion for profrelay. Commands and flags are read from its --help.

_profrelay() {
    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local command=() choices=

    ((COMP_CWORD > 1)) && [[ ${COMP_WORDS[1]} != -* ]] && command=("${COMP_WORDS[1]}")
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $word == = ]] && word=

    case "${command[*]} $previous" in
    "convert --to") choices="otlp v1.7 v1.8 v1.9 v1.10 json pprof folded speedscope html" ;;
    *" --to") choices="devfiler pyroscope= pyroscope-push= parca= grpc:// grpcs:// http:// https://" ;;
    *" --from") choices="otlp $(echo v1.{4..11}) json pprof folded perf gperftools jemalloc jfr cpuprofile heapprofile speedscope" ;;
    "top --group-by") choices="thread service.name service.version" ;;
    *" --type") choices="cpu samples wall alloc_space alloc_objects inuse_space inuse_objects" ;;
    *" --backend") choices="devfiler pyroscope parca" ;;
    *" --mode") choices="redacted unredacted" ;;
    *" --format") choices="yaml json" ;;
    *)
        if [[ $word == -* ]]; then
            choices=$("$1" "${command[@]}" --help 2>/dev/null | sed -n 's/^  \(--[a-z-]*\).*/\1/p')
        elif ((COMP_CWORD == 1)); then
            choices=$("$1" --help 2>/dev/null | sed -n 's/^  \([a-z][a-z-]*\) .*/\1/p')
        fi
        ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
    [[ ${COMPREPLY[0]-} == *[=/] ]] && compopt -o nospace 2>/dev/null
    return 0
}

complete -o default -F _profrelay profrelay
