#compdef corelane
local -a suggestions
suggestions=(${(f)"$(${~words[1]} complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
if (( $#suggestions )); then
    compadd -a suggestions
else
    compset -P '*='
    _files
fi
