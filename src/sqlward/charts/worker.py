"""The process that runs vl-convert: one line of JSON in, one out, until its input closes."""

import base64
import json
import logging
import sys
from logging.handlers import BufferingHandler
from typing import Any

import vl_convert

_SCALE = 1.5


def main() -> None:
    warnings = BufferingHandler(sys.maxsize)
    logging.getLogger().addHandler(warnings)  # they quote labels, so they must not reach a log
    for line in sys.stdin.buffer:
        reply = _answer(json.loads(line))
        reply["lacks_font"] = any("No fonts with" in record.getMessage() for record in warnings.buffer)
        warnings.flush()
        print(json.dumps(reply), flush=True)


def _answer(spec: dict[str, Any] | None) -> dict[str, Any]:
    if spec is None:
        return {"content": vl_convert.javascript_bundle()}  # type: ignore[call-arg]
    png = vl_convert.vegalite_to_png(spec, scale=_SCALE, allowed_base_urls=[])
    return {"content": base64.b64encode(png).decode()}


if __name__ == "__main__":
    main()
