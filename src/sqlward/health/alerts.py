"""Tells the log, and the webhook if there is one, that a statement has become slow."""

import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from urllib.request import Request, urlopen

import orjson

from sqlward.config.health import AlertConfig
from sqlward.health.fingerprints import Fingerprint

FORMAT_VERSION = 1
_WEBHOOK_SECONDS = 5
_MOST_PENDING = 20  # when a database slows, all its statements do

log = logging.getLogger("sqlward")


class Alerts:
    def __init__(self) -> None:
        self._sender = ThreadPoolExecutor(1, "sqlward-webhook")
        self._queued = self._sent = 0

    def announce(self, fingerprint: Fingerprint, config: AlertConfig) -> None:
        figures = fingerprint.describe()
        text = (
            "Latency alert: fingerprint {id} on {database}, target {target}, takes {recent_ms:.1f} ms "
            "against its baseline of {baseline_ms:.1f} ms."
        ).format_map(figures)
        log.warning("%s %s", text, fingerprint.text)
        if config.webhook and self._queued - self._sent < _MOST_PENDING:
            alert = {"version": FORMAT_VERSION, "alert": "latency_rise", "time": datetime.now(UTC), "text": text}
            self._queued += 1
            body = orjson.dumps(alert | {"fingerprint": figures}, option=orjson.OPT_UTC_Z)
            self._sender.submit(self._post, config.webhook.get_secret_value(), body)

    def close(self) -> None:
        self._sender.shutdown(wait=False, cancel_futures=True)

    def _post(self, url: str, body: bytes) -> None:
        try:
            urlopen(Request(url, body, {"Content-Type": "application/json"}), timeout=_WEBHOOK_SECONDS).close()
        except Exception as error:  # its text can quote the URL, which is often the webhook's only secret
            log.error("The alert webhook failed: %s.", getattr(error, "code", None) or type(error).__name__)
        finally:
            self._sent += 1
