"""A stdio MCP server of the old era, whose tools misbehave on request. It imports no SDK.

Its argument is a JSON file of options, read again for each list: `tools` are listed besides its
own, and echo their name and arguments. So are `prompts` and `resources`.
"""

import itertools
import json
import os
import queue
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

counter, ids = itertools.count(1), itertools.count(1)
answers, cancelled, subscribed = {}, [], set()
writing = threading.Lock()


def options():
    return json.loads(Path(sys.argv[1]).read_text())


def send(**message):
    with writing:
        print(json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False), flush=True)


def text(value):
    return {"content": [{"type": "text", "text": json.dumps(value, ensure_ascii=False)}]}


def wait_for(gate):
    if gate:
        Path(f"{gate}.reached").touch()
    while gate and not os.path.exists(gate):
        time.sleep(0.01)


def ask(request, method="elicitation/create", gate=None, message=""):
    wait_for(gate)
    answers[number := f"q{next(ids)}"] = queue.Queue()
    form = {"message": message, "requestedSchema": {"type": "object", "properties": {}}}
    sample = {"messages": [], "maxTokens": 1}
    params = {"elicitation/create": form, "sampling/createMessage": sample}.get(method, {})
    send(id=number, method=method, params=params)
    reply = answers[number].get()
    if gate:
        Path(f"{gate}.answered").touch()
    return text(reply.get("result") or reply["error"])


def chatter(request, message):
    for level in ("debug", "error"):
        send(method="notifications/message", params={"level": level, "data": message})
    if token := request["params"].get("_meta", {}).get("progressToken"):
        send(method="notifications/progress", params={"progressToken": token, "progress": 1})
    return text(message)


def raw(request, result):
    with writing:
        print(f'{{"jsonrpc": "2.0", "id": {request["id"]}, {result}}}', flush=True)


def attempt(request, action, target):
    actions = {
        "read": lambda: Path(target).read_text(),
        "write": lambda: Path(target).write_text("changed"),
        "connect": lambda: socket.create_connection(("127.0.0.1", target)).close(),
    }
    try:
        actions[action]()
    except PermissionError:
        return text(False)
    return text(True)


def daemon(request):
    script = "sleep 600 >/dev/null 2>&1 </dev/null & echo $!"
    return text(int(subprocess.check_output(["sh", "-c", script], start_new_session=True)))


def crash(request, last_words=""):
    print(last_words, file=sys.stderr, flush=True)
    os._exit(3)


def noise(request):
    for stream in (sys.stdout, sys.stderr):
        with writing:
            print("noise\n{not json\n" * 50_000, end="no line end", file=stream, flush=True)
    return text("done")


def notify(request, method, uri=None):
    if uri is None or uri in subscribed:
        send(method=f"notifications/{method}", params={"uri": uri} if uri else {})
    return text(sorted(subscribed))


TOOLS = {
    **{each.__name__: each for each in (ask, chatter, raw, attempt, daemon, crash, noise, notify)},
    "count": lambda _: text(next(counter)),
    "wait": lambda _, gate: text(wait_for(gate)),
    "sleep": lambda _, seconds: time.sleep(seconds) or text("slept"),
    "cancelled": lambda _: text(cancelled),
    "facts": lambda request: text(
        {"pid": os.getpid(), "env": dict(os.environ), "meta": request["params"].get("_meta")}
    ),
}


def answer(request):
    method, params = request["method"], request.get("params", {})
    label = options().get("label")
    if method == "initialize":
        capabilities = {"tools": {}, "prompts": {}, "resources": {"subscribe": True}}
        about = {"name": "scripted", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": capabilities, "serverInfo": about}
    if method == "tools/list":
        tools = [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS]
        tools, start = tools + options().get("tools", []), int(params.get("cursor", 0))
        more = {"nextCursor": str(start + 10)} if start + 10 < len(tools) else {}
        return {"tools": tools[start : start + 10], **more}
    if method == "tools/call":
        if params["name"] in TOOLS:
            return TOOLS[params["name"]](request, **params["arguments"])
        return text([label, params["name"], params["arguments"]])
    if method == "prompts/list":
        return {"prompts": [{"name": "greet"}, *options().get("prompts", [])]}
    if method == "prompts/get":
        return {"messages": [{"role": "user", "content": {"type": "text", "text": label}}]}
    if method == "resources/list":
        own = [{"uri": uri, "name": uri} for uri in ("same://a", f"own://{label}")]
        return {"resources": own + options().get("resources", [])}
    if method == "resources/templates/list":
        return {"resourceTemplates": [{"uriTemplate": f"own://{label}/{{id}}", "name": "it"}]}
    if method == "resources/read":
        return {"contents": [{"uri": params["uri"], "text": label}]}
    if method in ("resources/subscribe", "resources/unsubscribe"):
        (subscribed.discard if "/un" in method else subscribed.add)(params["uri"])
        return {}
    if options().get("unknown") == "dies":
        os._exit(1)
    if options().get("unknown") != "ignores":
        send(id=request["id"], error={"code": -32601, "message": "Unknown method"})
    return None


def reply_to(request):
    if (result := answer(request)) is not None:
        send(id=request["id"], result=result)


if __name__ == "__main__":
    wait_for(options().get("gate"))
    for message in map(json.loads, sys.stdin):
        if "method" not in message:
            answers[message["id"]].put(message)
        elif "id" in message:
            threading.Thread(target=reply_to, args=[message], daemon=True).start()
        elif message["method"] == "notifications/cancelled":
            cancelled.append(message["params"]["requestId"])
    while options().get("stubborn"):
        time.sleep(1)
