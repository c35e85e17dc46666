#!/bin/bash
# An age plugin that hides nothing: its stanza's body is the key. $MOOD is run before it answers.
echo "$1" >> "$LOG"
bodies=()
while read -r _ command index _ && read -r body && [[ $command != done ]]; do
    case $command in
        wrap-file-key) bodies+=("recipient-stanza 0 mock"$'\n'"$body") ;;
        recipient-stanza) bodies+=("file-key $index"$'\n'"$body") ;;
    esac
done
# Sends a command and a body, and leaves the reply in $reply and $answer.
send() {
    printf -- '-> %s\n%s\n' "$1" "$(printf %s "$2" | base64 | tr -d =)"
    read -r _ reply && read -r answer
    answer=$(base64 -d <<< "$answer==" 2> /dev/null)
}
eval "$MOOD"
for body in "${bodies[@]}"; do
    echo "-> $body"
    read -r _ && read -r _
done
printf -- '-> done\n\n'
