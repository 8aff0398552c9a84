#!/usr/bin/env bats
# The man pages, and the check that runs the commands in the docs.
# shellcheck disable=SC2030,SC2031 # `refused` reads what `docs` set in the same test

load ../common

setup() {
    sandbox
    PAGES=$BUILD/share/man/man1
}

# commands [GROUP]: the full name of each that --help lists.
commands() {
    local name
    for name in $(gpulot "$@" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z-]*\) .*/\1/p'); do
        echo "$@" "$name"
        commands "$@" "$name"
    done
}

# Hyphenation, line breaks and indents do not count.
squeeze() {
    tr -d ' \n'
}

page() {
    MANWIDTH=200 man --warnings --no-hyphenation --local-file "$PAGES/$1.1" 2>>warnings
}

@test "every command has a man page with all that its --help says" {
    local command text line
    commands >names
    contains "$(cat names)" "slurm pack"
    while read -r command; do
        text=$(page "gpulot-${command// /-}" | squeeze)
        # shellcheck disable=SC2086
        while read -r line; do
            line=${line%.}
            contains "$text" "${line// /}"
        done < <(gpulot $command --help | sed '/^Commands:/,/^$/d; /^Options:$/d; /^Example:$/d; s/^Usage://')
    done <names
    same "$(cat warnings)" ""
    same "$(find "$PAGES" -type f | wc -l)" $(($(wc -l <names) + 1))
}

@test "gpulot(1) leads to every command's page, and apropos can index them all" {
    local command text
    text=$(page gpulot; page gpulot-jupyter; page gpulot-slurm; page gpulot-condor)
    while read -r command; do
        contains "$text" "gpulot-${command// /-}(1)"
    done < <(commands)
    lexgrog "$PAGES"/*.1
}

@test "every option of a #GPULOT line is in submit's page and is completed" {
    local names name text
    names=$(sed -n '/^} options\[\] = {/,/^};/p' "$ROOT/src/core/job/options.c" | grep -o '{"[a-z-]*"' | tr -d '{"')
    contains "$names" gpu-mem
    text=$(page gpulot-submit)
    for name in $names; do
        grep -E -- "^ +--$name( |$)" <<<"$text"
        gpulot complete -- submit -- | cut -f 1 | grep -x -- "--$name"
    done
}

# docs LINE...: checks a page of those lines.
docs() {
    printf '%s\n' "$@" >page.md
    GPULOT_BUILD=$BUILD run "$ROOT/tests/docs/run" page.md
}

# refused PART: that check failed, and said so.
refused() {
    same "$status" 1
    contains "$output" "$1"
}

@test "the examples in --help name only commands and options that exist" {
    local command examples=()
    while read -r command; do
        # shellcheck disable=SC2086
        mapfile -t -O "${#examples[@]}" examples < <(gpulot $command --help | sed '1,/^Example:$/d')
    done < <(commands)
    contains "${examples[*]}" "gpulot submit"
    docs '<!-- not run: each needs jobs of its own -->' '```' "${examples[@]}" '```'
    same "$status: $output" "0: ok - the commands and links in page.md"
}

@test "a page's blocks run in order, with its marks" {
    # shellcheck disable=SC2016
    docs '<!-- machine: --gpus 3x8G -->' '<!-- file: a.sh -->' '' '    exit 3' '' \
        '<!-- first: gpulot submit -- sh a.sh -->' '<!-- exits 1: the job fails -->' '' '    gpulot wait' '' \
        '<!-- not run: it needs root -->' '' '    sudo gpulot daemon system' '' \
        '```' '$ [ "$(gpulot gpus --json | jq length)" = 3 ] &&' '```'
    refused "line 16: this is not shell"
    sed -i "s|&&\$|\&\& touch '$PWD/ran'\\nthis is output|" page.md
    GPULOT_BUILD=$BUILD "$ROOT/tests/docs/run" page.md
    [[ -e ran ]]
}

@test "a page fails on a command that fails, or that does not fail as marked" {
    docs '    gpulot gpus' '    gpulot show 7 && true' '    gpulot gpus'
    refused "line 2: the command exited with 1"
    docs '    gpulot run --gpu-mem 9G -- true | cat'
    refused "line 1: the command exited with 125"
    docs '<!-- exits 1: nothing does -->' '' '    gpulot gpus'
    refused "no command exited with 1"
}

# shellcheck disable=SC2016
@test "a page fails on a wrong command, option, mark or link, even where nothing is run" {
    local mark='<!-- not run: it needs a cluster -->'
    docs "$mark" '' "    sbatch --wrap 'gpulot gpus && gpulot submit --gpu-men 2G a.sh'"
    refused "line 3: gpulot: submit has no option --gpu-men"
    docs "$mark" '' '    $ sudo gpulot slurm chek'
    refused "there is no command 'slurm chek'"
    docs 'Then `gpulot daemon halt`, or `retry' '--broken`.'
    refused "daemon has no action halt"
    refused "retry has no option --broken"
    docs '<!-- not run: -->' '' '    true'
    refused "no known mark"
    docs '# Title' '' '[up](#title), [down](#end) and [away](other.md)'
    refused "#end leads nowhere"
    refused "other.md leads nowhere"
    lacks "$output" "#title"
}

# shellcheck disable=SC2016
@test "a page fails on a source path or a function that does not exist" {
    docs 'See `main()` in src/ui/cli/main.c, tests/cli/ and tests/docs/*.py.'
    same "$status" 0
    docs 'See src/ui/cli/gone.c.' '' 'And `exit()` in' 'src/ui/cli/main.c.'
    refused "line 1: src/ui/cli/gone.c does not exist"
    refused "line 3: src/ui/cli/main.c does not define exit()"
    GPULOT_BUILD=$BUILD "$ROOT/tests/docs/run" --released page.md
}

@test "the manual's index fails unless it links to every page" {
    mkdir -p docs/how-to
    touch docs/how-to/{listed,forgotten}.md
    echo '[a page](how-to/listed.md)' >docs/README.md
    GPULOT_BUILD=$BUILD run "$ROOT/tests/docs/run" docs/README.md
    refused "the index has no link to how-to/forgotten.md"
    lacks "$output" "listed.md"
}

@test "a command that takes no operands names the stray one" {
    local command
    for command in gpus doctor events metrics slurm-commands "condor config" "condor discover"; do
        # shellcheck disable=SC2086
        run gpulot $command stray
        same "$status" 2
        same "$output" "gpulot: $command: unexpected argument 'stray'"
    done
}
