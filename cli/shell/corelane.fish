function __corelane_suggest
    set -l words (commandline -opc)
    set -l start (commandline -ct)
    corelane complete -- $words[2..] "$start" 2>/dev/null
end

complete -c corelane -a '(__corelane_suggest)'
complete -c corelane -n __fish_use_subcommand --no-files
