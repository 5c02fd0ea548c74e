"""Faults in a project's set-up, each with its fix, in English and Japanese."""

import logging
from typing import Literal

from kenmei.store.database import Store

log = logging.getLogger(__name__)

Language = Literal["en", "ja"]
FAULTS: dict[str, dict[Language, str]] = {
    "token": {
        "en": "Candidates, the labelling order and imported annotations need Label Studio's API. Set "
        "KENMEI_LABEL_STUDIO_URL and KENMEI_LABEL_STUDIO_TOKEN (from Account & Settings), and restart kenmei.",
        "ja": "候補・作業順・インポート済みアノテーションには Label Studio の API が必要です。KENMEI_LABEL_STUDIO_URL と "
        "KENMEI_LABEL_STUDIO_TOKEN（Account & Settings で発行）を設定し、kenmei を再起動してください。",
    },
    "api": {"en": "{}", "ja": "Label Studio の API を使えません。アドレスとトークンを確認してください: {}"},
    "webhook": {
        "en": "Annotations are made, but no event arrives, so corrections are learnt late. In Settings > Webhooks, add "
        "kenmei's address with /webhook, under a host name that has a dot, and with the secret if one is set.",
        "ja": "アノテーションの通知が届かないため、修正の学習が遅れます。Settings > Webhooks に kenmei のアドレス（/webhook 付き、"
        "ドットを含むホスト名、シークレットがあればそれも）を追加してください。",
    },
    "order": {
        "en": "The labelling order is random, because Label Studio does not use kenmei's predictions. In Settings > "
        'Annotation, turn on "Use predictions to prelabel tasks" and choose {}.',
        "ja": "Label Studio が kenmei の予測を使っていないため、作業順がランダムです。Settings > Annotation で "
        "「Use predictions to prelabel tasks」を有効にし、{} を選んでください。",
    },
    "config": {
        "en": "The labelling config has no job for kenmei. It needs a Text or HyperText tag, and Choices, Taxonomy or Labels.",
        "ja": "ラベリング設定に kenmei の扱える項目がありません。Text か HyperText と、Choices・Taxonomy・Labels のいずれかが必要です。",
    },
    "vocabulary": {
        "en": "The vocabulary “{0}” is not installed, so only the config's own choices are used. "
        "Run: kenmei vocabulary FILE --name {0}",
        "ja": "語彙「{0}」が未登録のため、設定内の選択肢だけを使っています。実行: kenmei vocabulary FILE --name {0}",
    },
    "model": {"en": "{}", "ja": "モデルを準備できません: {}"},
    "version": {
        "en": "The live version cannot be used, so the fast lane serves alone. Train again or roll back. {}",
        "ja": "使用中の版を読み込めないため、高速学習だけで提案しています。再学習するか、前の版に戻してください。{}",
    },
}


def describe(topic: str, detail: str, language: Language = "en") -> str:
    return FAULTS[topic][language].format(detail)


def report(store: Store, key: str, topic: str, detail: str | None) -> bool:
    """Notes a fault for the status, or with None that it is gone. Logs it once, and tells whether anything changed."""
    changed = store.note(key, topic, detail)
    if changed and detail is not None:
        log.warning("Project %s: %s", key.partition(".")[0], describe(topic, detail))
    return changed
