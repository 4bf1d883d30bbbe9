# Completion for ksweep. Options and keys come from the program itself, so they are never stale.
# shellcheck disable=SC2207

_ksweep_shipped_sweeps() {
    local file
    for file in "$(dirname "$(readlink -f "$(command -v "$1")")")"/../share/ksweep/sweeps/*.yaml; do
        basename "$file" .yaml
    done
}

_ksweep() {
    local program=$1 word=$2 previous=$3 command=${COMP_WORDS[1]} choices=
    if [[ $previous == = ]]; then previous=${COMP_WORDS[COMP_CWORD - 2]}; fi
    if [[ $word == = ]]; then word=; fi

    if ((COMP_CWORD == 1)); then
        choices='run plan show devices ops recover --help --version'
    elif [[ $word == -* ]]; then
        choices=$("$program" "$command" --help 2>/dev/null | grep -oE '^ +(-., )?--[a-z-]+' | grep -oE -- '--.*')
    elif [[ $previous == op || $command == ops ]]; then
        choices=$("$program" ops 2>/dev/null | sed -n 's/^\([a-z0-9_]*\) (L.*/\1/p')
    else
        case $previous in
        --mode) choices='spread replicate' ;;
        --cpu-unit) choices='socket node numa core' ;;
        --format) choices='table csv json' ;;
        run | plan) choices="$(_ksweep_shipped_sweeps "$program") $(compgen -f -- "$word")" ;;
        esac
    fi
    COMPREPLY=($(compgen -W "$choices" -- "$word"))
}

complete -o default -o filenames -F _ksweep ksweep
