# shellcheck shell=bash
# Who has a card's node open. On a real machine, any one of them blocks the card's reset.

# holders MINOR: their names.
holders() {
    find /proc/[0-9]*/fd -lname "$GPULOT_DEVICE_DIR/nvidia$1" -printf '%h/../comm\n' 2>/dev/null |
        xargs -r cat 2>/dev/null | sort -u | paste -sd ' '
}

is_closed() {
    [[ -z $(holders "$1") ]]
}

# is_held_by MINOR NAME
is_held_by() {
    [[ " $(holders "$1") " == *" $2 "* ]]
}
