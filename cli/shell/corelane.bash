# shellcheck shell=bash
# Completion for bash. With no suggestion from the command, bash completes file names.
_corelane() {
    mapfile -t COMPREPLY < <("${1/#\~\//$HOME/}" complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o bashdefault -o default -F _corelane corelane
