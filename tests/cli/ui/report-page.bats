#!/usr/bin/env bats
# The page of `gpulot report --html`, in a real browser.
# shellcheck disable=SC2016

load ../common
load ../queue

setup() {
    sandbox
    command -v chromium >/dev/null || skip "chromium is not installed"
    BROWSER=(chromium --headless --disable-gpu --disable-quic --no-first-run --disable-sync
        --disable-background-networking --disable-component-update --enable-logging=stderr
        '--host-resolver-rules=MAP * ~NOTFOUND' "--user-data-dir=$BATS_TEST_TMPDIR/browser"
        '--window-size=1280,900')
    ((EUID)) || BROWSER+=(--no-sandbox)
}

teardown() {
    end_everything
}

# browse: opens the page on standard input, and leaves what tests/report/probe.js saw in seen.json.
browse() {
    { cat && echo '<script>' && cat "$ROOT/tests/report/probe.js" && echo '</script>'; } >page.html
    timeout 300 "${BROWSER[@]}" --dump-dom "file://$PWD/page.html" >dom 2>console 3>&- || {
        grep -qi 'usable sandbox' console && skip "chromium has no sandbox for this user"
        cat console && false
    }
    # An exception, or anything that the page's policy had to block, would be logged.
    same "$(grep CONSOLE console)" ""
    sed -n 's/.*seen:\(.*\):seen.*/\1/p' dom |
        python3 -c 'import sys, urllib.parse as p; sys.stdout.buffer.write(p.unquote_to_bytes(input()))' >seen.json
}

seen() {
    jq -rc "$1" seen.json
}

@test "the page draws each GPU, loads nothing, and shows names and logs as text" {
    machine --gpus 2x8G
    local name='</script><img src=x onerror="struck=1">&amp;<!--'$'\xff''é'
    gpulot submit --name "$name" -- sh -c 'gpu-client alloc 4000 touch ready until end
        printf "</samp><script>struck=1</script>\376\n"; exit 3'
    gpulot submit --name second -- gpu-client alloc 2000 until ready sleep 0.3 touch end
    run -1 gpulot wait
    gpulot report --html >report.html
    iconv -f UTF-8 -t UTF-8 report.html >/dev/null
    run -1 grep -E 'https?:|url\(|@import' report.html
    browse <report.html
    same "$(seen .headline)" "2 jobs: 1 done, 1 failed"
    same "$(seen '[.struck, .foreign, .loaded, .scripts]')" "[false,0,0,3]"
    same "$(seen '.names[0]')" '</script><img src=x onerror="struck=1">&amp;<!--\xffé'
    same "$(seen '.lines[0]')" '</samp><script>struck=1</script>\xfe'
    same "$(seen '[.red, .blue] | map(map(. > 1000))')" "[[true,false],[false,true]]"
    contains "$(seen .tip)" "job 1: </script>"
}

@test "with 100,000 jobs the page stays small, and can be zoomed, paged, sorted and searched" {
    made-up-page 100000 >report.html
    browse <report.html
    same "$(seen '[.place, .elements < 1000]')" '["1 to 50 of 100000",true]'
    same "$(seen '.blue | map(. > 10000) | [length, all]')" "[8,true]"
    same "$(seen '.red | map(. > 0) | [.[0], .[1]]')" "[true,false]"
    same "$(seen '[.zooms, .returns, .next, .last]')" '[true,true,"51","100000"]'
    same "$(seen '[.failed, .found]')" '["1 to 50 of 100",["2000"]]'
}
