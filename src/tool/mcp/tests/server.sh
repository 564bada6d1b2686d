# A stand-in MCP server on stdio.
while read -r line; do
    id=${line#*\"id\":}
    case $line in
    *'"initialize"'*)
        result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
    *'"tools/list"'*)
        result='{"tools":[{"name":"show.env","inputSchema":{},"annotations":{"readOnlyHint":true}},'
        result=$result'{"name":"fail","inputSchema":{}},{"name":"crash","inputSchema":{}}]}' ;;
    *'"show.env"'*)
        result='{"content":[{"type":"text","text":"'"$SET|$NAMED|$UNNAMED|$HOME"'"}]}' ;;
    *'"fail"'*)
        result='{"content":[{"type":"text","text":"no such thing"}],"isError":true}' ;;
    *'"crash"'*) exit 1 ;;
    *) continue ;;
    esac
    printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "${id%%[!0-9]*}" "$result"
done
