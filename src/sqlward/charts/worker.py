"""The process that runs vl-convert. A line of JSON holds a spec, or null for the Vega bundle; a line answers it."""

import base64
import json
import sys

import vl_convert

_SCALE = 1.5


def main() -> None:
    for line in sys.stdin.buffer:
        if spec := json.loads(line):
            content = base64.b64encode(vl_convert.vegalite_to_png(spec, scale=_SCALE, allowed_base_urls=[])).decode()
        else:
            content = vl_convert.javascript_bundle()  # type: ignore[call-arg]
        print(json.dumps({"content": content}), flush=True)


if __name__ == "__main__":
    main()
