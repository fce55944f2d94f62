# shellcheck shell=bash
# Completion for gpuboot. Commands and options come from its --help, so they are never out of date.

_gpuboot_choices() {
    case $1 in
    --api-version) echo v1 v1beta1 ;;
    --capacity-type) echo on-demand spot any reserved capacity-block ;;
    --consolidation) echo WhenEmpty WhenEmptyOrUnderutilized ;;
    --depth) echo quick deep ;;
    --format)
        case ${COMP_WORDS[2]} in
        launch-template) echo json group warm-pool cloudformation ;;
        terraform) echo module launch-template ;;
        device-plugin) echo both config-map values ;;
        esac
        ;;
    esac
}

_gpuboot() {
    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} choices=
    local depth=1
    [[ ${COMP_WORDS[1]} != generate ]] || depth=2
    # bash makes the "=" of --option=value a word of its own.
    [[ $before != = ]] || before=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $word != = ]] || word=

    if ((COMP_CWORD <= depth)); then
        choices=$("$1" "${COMP_WORDS[@]:1:COMP_CWORD-1}" --help 2>/dev/null |
            sed -nE '/^(Commands|Kinds):/,/^$/s/^  ([a-z-]+) .*/\1/p')
        [[ $word != -* ]] || choices=--help
        [[ $word != -* ]] || ((COMP_CWORD > 1)) || choices+=' --version'
    elif [[ $word == -* ]]; then
        choices="--help $("$1" "${COMP_WORDS[@]:1:depth}" --help 2>/dev/null |
            sed -nE 's/^  (--[a-z0-9-]+) .*/\1/p')"
    else
        choices=$(_gpuboot_choices "$before")
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _gpuboot gpuboot
